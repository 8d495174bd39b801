package registry_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/Masterminds/semver/v3"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/registry"
)

func ExampleParseReference() {
	for _, text := range []string{"rancher/pause:3.6", `oci:C:\mirror:3.6`} {
		ref, err := registry.ParseReference(text)
		if err != nil {
			panic(err)
		}
		fmt.Println(ref, "has the tag", ref.Tag())
	}
	// Output:
	// docker.io/rancher/pause:3.6 has the tag 3.6
	// oci:C:\mirror:3.6 has the tag 3.6
}

func ExampleParseMirror() {
	mirror, err := registry.ParseMirror("registry.example.com/win11/")
	if err != nil {
		panic(err)
	}
	fmt.Println(mirror, mirror.Local())
	// Output: registry.example.com/win11 false
}

func ExampleMirror_Target() {
	source := must(registry.ParseReference("rancher/pause:3.6"))
	for _, text := range []string{"registry.example.com/win11", "oci-archive:images.tar"} {
		target, err := must(registry.ParseMirror(text)).Target(source)
		if err != nil {
			panic(err)
		}
		fmt.Println(target)
	}
	// Output:
	// registry.example.com/win11/rancher/pause:3.6
	// oci-archive:images.tar:docker.io/rancher/pause:3.6
}

func ExampleClient_Copy() {
	host, stop := startRegistry()
	defer stop()

	client := registry.NewClient(registry.Options{})
	defer client.Close()
	job := registry.Job{
		Source:  parse(host + "/pause:3.6"),
		Target:  parse(host + "/win11/pause"),
		Rewrite: manifest.Options{Hosts: must(platform.ParseHosts("22000"))},
	}
	for range 2 {
		result, err := client.Copy(context.Background(), job)
		if err != nil {
			panic(err)
		}
		clone := result.Plan.Clones[0]
		fmt.Println(result.Target.Tag(), result.Status, "with", clone.From, "as", clone.To)
	}
	// Output:
	// 3.6 pushed with 10.0.20348.169 as 10.0.22000.0
	// 3.6 unchanged with 10.0.20348.169 as 10.0.22000.0
}

func ExampleClient_Sync() {
	host, stop := startRegistry()
	defer stop()

	mirror := must(registry.ParseMirror(host + "/mirror"))
	var jobs []registry.Job
	for _, tag := range []string{"3.6", "missing", "3.9"} {
		source := parse(host + "/pause:" + tag)
		jobs = append(jobs, registry.Job{Source: source, Target: must(mirror.Target(source))})
	}

	client := registry.NewClient(registry.Options{})
	defer client.Close()
	results, err := client.Sync(context.Background(), jobs)
	if err != nil {
		panic(err) // two jobs for one target; any other failure is in its result
	}
	for _, result := range results {
		fmt.Println(result.Target.Tag(), result.Status)
	}
	// Output:
	// 3.6 pushed
	// missing failed
	// 3.9 pushed
}

func ExampleClient_Read() {
	host, stop := startRegistry()
	defer stop()

	client := registry.NewClient(registry.Options{})
	defer client.Close()
	err := client.Read(context.Background(), parse(host+"/pause:3.6"), func(source manifest.Source) error {
		listed, err := manifest.Inspect(source)
		if err != nil {
			return err
		}
		for _, child := range listed[1:] { // the first is the index itself
			fmt.Println(child.Platform.OS, child.Real)
		}
		return nil
	})
	if err != nil {
		panic(err)
	}
	// Output:
	// windows 10.0.17763.2114
	// windows 10.0.20348.169
}

// Open shows what a node with a mirror gets. A zero Mirror stands for the image's own registry.
func ExampleClient_Open() {
	host, stop := startRegistry()
	defer stop()

	client := registry.NewClient(registry.Options{})
	defer client.Close()
	image, err := client.Open(context.Background(), parse("registry.k8s.io/pause:3.9"), must(registry.ParseMirror(host)))
	if err != nil {
		panic(err)
	}
	listed := must(manifest.Inspect(image))
	fmt.Println("the mirror has", len(listed)-1, "children") // the first is the index itself
	// Output: the mirror has 2 children
}

func ExampleClient_Assemble() {
	host, stop := startRegistry()
	defer stop()

	client := registry.NewClient(registry.Options{})
	defer client.Close()
	result, err := client.Assemble(context.Background(), registry.IndexJob{
		Sources: []registry.Reference{parse(host + "/pause:3.6"), parse(host + "/pause:3.9")},
		Target:  parse(host + "/pause:joined"),
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Target.Tag(), result.Status, "from", len(result.Sources), "sources")
	// Output: joined pushed from 2 sources
}

func ExampleClient_Verify() {
	host, stop := startRegistry()
	defer stop()

	client := registry.NewClient(registry.Options{})
	defer client.Close()
	images := []registry.Reference{parse(host + "/pause:3.6"), parse(host + "/pause:missing")}
	for _, result := range client.Verify(context.Background(), images, registry.VerifyOptions{Deep: true}) {
		fmt.Println(result.Image.Tag(), "is complete:", result.Err == nil && len(result.Faults) == 0)
	}
	// Output:
	// 3.6 is complete: true
	// missing is complete: false
}

func ExampleClient_Tags() {
	host, stop := startRegistry()
	defer stop()

	client := registry.NewClient(registry.Options{})
	defer client.Close()
	filter := registry.TagFilter{Semver: must(semver.NewConstraint(">=3.9"))}
	images, err := client.Tags(context.Background(), parse(host+"/pause"), filter)
	if err != nil {
		panic(err)
	}
	for _, image := range images {
		fmt.Println(image.Tag())
	}
	// Output:
	// 3.10
	// 3.9
}

// An archive carries images across an air gap, and knows their names.
func ExampleClient_Contents() {
	host, stop := startRegistry()
	defer stop()
	defer inTempDir()()

	ctx, client := context.Background(), registry.NewClient(registry.Options{})
	defer client.Close()
	archive, source := must(registry.ParseMirror("oci-archive:images.tar")), parse(host+"/pause:3.6")
	must(client.Copy(ctx, registry.Job{Source: source, Target: must(archive.Target(source))}))

	images, err := client.Contents(ctx, archive)
	if err != nil {
		panic(err)
	}
	inside := must(registry.ParseMirror("registry.example.com"))
	for _, image := range images {
		fmt.Println(must(inside.Target(image.Reference)))
	}
	// Output: registry.example.com/pause:3.6
}

// A job that would take clones away from its tag is refused, unless it may overwrite.
func ExampleJob_overwrite() {
	host, stop := startRegistry()
	defer stop()
	ctx, client := context.Background(), registry.NewClient(registry.Options{})
	plain := registry.Job{Source: must(registry.ParseReference(host + "/pause:3.6")), Target: must(registry.ParseReference(host + "/mirror:3.6"))}
	corrected := plain
	corrected.Rewrite.Hosts = must(platform.ParseHosts("22000"))
	must(client.Copy(ctx, corrected))

	_, err := client.Copy(ctx, plain)
	var refused *manifest.RefusedError
	if errors.As(err, &refused) && refused.Problems[0].Cause == manifest.CauseLoss {
		fmt.Println("refused; to lose nothing, add the host", refused.Keep.Hosts[0].Build)
	}

	plain.Overwrite = true
	fmt.Println(must(client.Copy(ctx, plain)).Status)
	// Output:
	// refused; to lose nothing, add the host 22000
	// pushed
}
