package manifest_test

import (
	"errors"
	"fmt"
	"log"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// windowsImage replaces remote.Image.
func windowsImage(version string) v1.Image {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "windows", Architecture: "amd64", OSVersion: version})
	if err != nil {
		log.Fatal(err)
	}
	return image
}

// pauseIndex replaces remote.Index. It has Server 2019 and Server 2022.
func pauseIndex() v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, version := range []string{"10.0.17763.2114", "10.0.20348.169"} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        windowsImage(version),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "windows", Architecture: "amd64", OSVersion: version}},
		})
	}
	return index
}

func ExampleRewrite() {
	hosts, _ := platform.ParseHosts("win11")
	index, plan, err := manifest.Rewrite(pauseIndex(), manifest.Options{Hosts: hosts})
	if err != nil {
		log.Fatal(err)
	}
	// The index is ready for remote.WriteIndex.
	listing, _ := index.IndexManifest()
	fmt.Println(len(listing.Manifests), "entries")
	fmt.Println(plan.Map)
	// Output:
	// 9 entries
	// [20348=22000 20348=22621 20348=22631 20348=26100 20348=26200 20348=26300 20348=28000]
}

func ExampleRewrite_refused() {
	rules, _ := manifest.ParseRules("20348=19044")
	_, _, err := manifest.Rewrite(pauseIndex(), manifest.Options{Map: rules})
	var refused *manifest.RefusedError
	if errors.As(err, &refused) {
		fmt.Println(refused.Problems[0].Cause)
	}
	// Output: unsafe
}

func ExampleRewriteImage() {
	rules, _ := manifest.ParseRules("ltsc2022=22000")
	result, _, err := manifest.RewriteImage(windowsImage("10.0.20348.169"), manifest.Options{Map: rules})
	if err != nil {
		log.Fatal(err)
	}
	if index, ok := result.(v1.ImageIndex); ok {
		listing, _ := index.IndexManifest()
		for _, entry := range listing.Manifests {
			fmt.Println(entry.Platform)
		}
	}
	// Output:
	// windows/amd64:10.0.20348.169
	// windows/amd64:10.0.22000.0
}

func ExampleRewriteSource() {
	rules, _ := manifest.ParseRules("20348=22000")
	root, _, err := manifest.RewriteSource(manifest.NewSource(pauseIndex()), manifest.Options{Map: rules})
	if err != nil {
		log.Fatal(err)
	}
	// Store each child's blobs, then the child, and the root last.
	for i, child := range root.Children {
		fmt.Printf("child %d: %d blob, new: %t\n", i, len(child.Blobs), child.New)
	}
	// Output:
	// child 0: 1 blob, new: false
	// child 1: 1 blob, new: false
	// child 2: 1 blob, new: true
}

func ExampleReplacement_Check() {
	rules, _ := manifest.ParseRules("20348=22000")
	corrected, _, err := manifest.Rewrite(pauseIndex(), manifest.Options{Map: rules})
	if err != nil {
		log.Fatal(err)
	}
	// The tag has the corrected index, and a plain copy is about to replace it.
	move := manifest.Replacement{Previous: manifest.NewSource(corrected), Result: manifest.NewSource(pauseIndex())}
	_, err = move.Check()
	var refused *manifest.RefusedError
	if errors.As(err, &refused) {
		fmt.Println(refused.Problems[0].Cause, "of the clone for", refused.Keep.Hosts[0].Build)
	}
	// Output: loss of the clone for 22000
}

func ExampleOutdated() {
	rules, _ := manifest.ParseRules("20348=22000")
	mirrored, _, err := manifest.Rewrite(pauseIndex(), manifest.Options{Map: rules})
	if err != nil {
		log.Fatal(err)
	}
	for _, source := range []manifest.Artifact{pauseIndex(), windowsImage("10.0.20348.2700")} {
		difference, err := manifest.Outdated(manifest.NewSource(mirrored), manifest.NewSource(source))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("outdated:", difference != "")
	}
	// Output:
	// outdated: false
	// outdated: true
}

func ExampleAssemble() {
	images := []manifest.Artifact{windowsImage("10.0.17763.2114"), windowsImage("10.0.26100.1742"), windowsImage("10.0.20348.169")}
	hosts, _ := platform.ParseHosts("win11-21h2")
	index, _, err := manifest.Assemble(images, manifest.AssembleOptions{Options: manifest.Options{Hosts: hosts}})
	if err != nil {
		log.Fatal(err)
	}
	// The index is ready for remote.WriteIndex.
	listing, _ := index.IndexManifest()
	for _, entry := range listing.Manifests {
		fmt.Println(entry.Platform)
	}
	// Output:
	// windows/amd64:10.0.26100.1742
	// windows/amd64:10.0.20348.169
	// windows/amd64:10.0.17763.2114
	// windows/amd64:10.0.22000.0
}

func ExampleCheck() {
	var hosts []platform.Host
	for _, name := range []string{"containerd:1.6.8", "containerd:1.7.27", "docker"} {
		runtimes, _ := platform.ParseRuntimes(name)
		hosts = append(hosts, platform.Host{Build: 22000, Runtimes: runtimes})
	}
	findings, err := manifest.Check(manifest.NewSource(pauseIndex()), hosts, platform.Process)
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range findings {
		fmt.Printf("%s: %s, has a fix: %t\n", finding.Runtime, finding.Verdict, finding.Fix != nil)
	}
	// Output:
	// containerd:1.6.8: no-match, has a fix: true
	// containerd:1.7.27: ok, has a fix: false
	// docker: wont-start, has a fix: true
}

func ExampleInspect() {
	rules, _ := manifest.ParseRules("20348=22000")
	index, _, err := manifest.Rewrite(pauseIndex(), manifest.Options{Map: rules})
	if err != nil {
		log.Fatal(err)
	}
	children, err := manifest.Inspect(manifest.NewSource(index))
	if err != nil {
		log.Fatal(err)
	}
	for _, child := range children[1:] { // the first is the index itself
		fmt.Printf("%s is really %s, clone: %t\n", child.Platform.OSVersion, child.Real.Build, child.Clone)
	}
	// Output:
	// 10.0.17763.2114 is really 17763, clone: false
	// 10.0.20348.169 is really 20348, clone: false
	// 10.0.22000.0 is really 20348, clone: true
}

func ExampleParseRules() {
	rules, err := manifest.ParseRules("ltsc2022=22000,win11-24h2")
	fmt.Println(rules, err)
	// Output: [20348=22000 20348=26100] <nil>
}
