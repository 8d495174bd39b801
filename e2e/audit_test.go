package e2e

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/containerd/v2/core/remotes/docker/config"

	"github.com/winmirror/winmirror/e2e/internal/lab"
	"github.com/winmirror/winmirror/e2e/internal/sample"
)

type auditedWorkload struct {
	Kind, Namespace, Name, Isolation, Verdict string
	Nodes                                     []string
	Findings                                  []struct {
		Image, Container, Cause, Reason, Fix string
		Nodes                                []string
		Upgrade                              bool
	}
}

// workloads returns the workloads of an audit's JSON by name.
func (o runResult) workloads() map[string]auditedWorkload {
	o.Helper()
	byName := map[string]auditedWorkload{}
	for _, w := range decode[struct{ Workloads []auditedWorkload }](o.user, o.stdout).Workloads {
		byName[w.Name] = w
	}
	return byName
}

// summary is the verdict and the causes.
func (w auditedWorkload) summary() string {
	line := w.Verdict
	for _, f := range w.Findings {
		line += " " + f.Cause
	}
	return line
}

func windowsNode(name, build, labels, taints string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Node
metadata: {name: %s, labels: {kubernetes.io/os: windows, node.kubernetes.io/windows-build: 10.0.%s, %s}}
spec: {taints: [%s]}
status:
  allocatable: {pods: "500"}
  nodeInfo: {operatingSystem: windows, architecture: amd64, kernelVersion: 10.0.%[2]s.1, containerRuntimeVersion: "containerd://1.6.14", kubeletVersion: v1.24.10+rke2r1}
`, name, build, labels, taints)
}

// deployment runs one image. spec has more fields for its pods.
func deployment(name, image, spec string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, namespace: default}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %q}], %s}}
`, name, image, spec)
}

const (
	selectsWindows = "nodeSelector: {kubernetes.io/os: windows}"
	nanoserver     = "mcr.microsoft.com/windows/nanoserver:ltsc2022"
	linuxOnly      = "rancher/rke2-upgrade:v1.24.10-rke2r1"
)

// correctCluster runs the four commands that take a cluster from broken to working.
// arguments name the cluster. It leaves the hosts.toml files in certs.d.
func (u *user) correctCluster(registries *lab.NamedRegistries, arguments string) {
	u.Helper()
	shell := func(exit int, line string) runResult {
		return u.exec(exit, "bash", "-o", "pipefail", "-c", strings.Replace(line, "audit", "audit "+arguments, 1))
	}
	shell(3, "winmirror audit").wantOutput("no-match: rancher/pause:3.6, the pause image", "no-match: "+nanoserver, "use the mirror: docker.io mcr.microsoft.com\n")
	shell(3, "winmirror audit --mirror registry.example.com/win")
	shell(0, "winmirror audit --format sync | winmirror sync -f - --to registry.example.com/win").wantOutput("2 pushed")
	shell(0, "winmirror node-config rke2 --mirror registry.example.com/win docker.io mcr.microsoft.com").
		wantOutput(`endpoint: ["https://registry.example.com/v2/win"]`, `C:\etc\rancher\rke2\registries.yaml`)
	registries.Mirror.Reset()
	shell(0, "winmirror audit --mirror registry.example.com/win").wantOutput("0 broken, 0 unknown", "use the mirror: docker.io mcr.microsoft.com\n")
	if len(registries.Mirror.Requests(lab.Request("GET HEAD", "/v2/win/rancher/pause/manifests/3.6?ns=docker.io"))) == 0 {
		u.Error("the mirror was not asked as containerd asks")
	}
	shell(0, "winmirror audit --mirror registry.example.com/win --format sync | tee /dev/fd/2 | winmirror sync -f - --to registry.example.com/win").wantOutput("images: []")
	u.run(0, "node-config", "containerd", "--mirror", "registry.example.com/win", "--ca-file", registries.CA.File, "--output", "certs.d", "docker.io", "mcr.microsoft.com")
}

func TestAuditLeadsFromABrokenClusterToAWorkingOne(t *testing.T) {
	u := newUser(t)
	registries := u.namedRegistries()
	u.correctCluster(registries, "-n shop "+examplePath(u, "cluster.yaml"))
	equal(u, "requests for a workload that stays on Linux", len(registries.Hub.Requests(lab.Request("GET HEAD", "nginx"))), 0)
}

func TestContainerdReadsTheHostsFileOfARegistryWithAPort(t *testing.T) {
	u := newUser(t)
	src, dst, from, _ := u.sourceAndTarget(sample.Pause())
	u.run(0, "sync", from, "--to", dst.ref("a/b"), "--for", "22000")
	u.run(0, "node-config", "containerd", "--mirror", "http://"+dst.ref("a/b"), "--output", "certs.d", src.Host)
	hosts := config.ConfigureHosts(u.Context(), config.HostOptions{HostDir: config.HostDirFromRoot(filepath.Join(u.dir, "certs.d"))})
	resolver := docker.NewResolver(docker.ResolverOptions{Hosts: hosts})
	_, err := u.containerdPull(resolver, from, "10.0.22000")
	u.must(err)
	// An image that the mirror lacks still comes from its own registry.
	_, err = u.containerdPull(resolver, src.seed("other:1", sample.Pause()), "10.0.20348")
	u.must(err)
}

func TestAuditGivesEachCauseInEachFormat(t *testing.T) {
	u := newUser(t)
	src := u.registry()
	child := func(version string) *sample.Manifest { return sample.Small("app", sample.Windows(version)) }
	pause, app := src.seed("pause:1", sample.List(child("10.0.22000.1"))), sample.List(child(sample.Server2022))
	u.writeFile("cluster.yaml", windowsNode("a", "22000", "", "")+
		"---\n{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: own}\n"+
		deployment("fine", pause, selectsWindows)+
		deployment("unmatched", src.seed("app:1", app), selectsWindows)+
		deployment("old", src.seed("old:1", child(sample.Server2019)), selectsWindows)+
		deployment("linux", src.seed("linux:1", sample.List(sample.Small("linux", sample.Linux("amd64")))), "")+
		deployment("os", src.ref("never:1"), "os: {name: linux}")+
		deployment("vm", src.ref("old:1"), "runtimeClassName: vm")+
		deployment("pinned", src.ref("app@"+app.Digest.String()), selectsWindows)+
		deployment("nowhere", src.ref("never:1"), "nodeSelector: {kubernetes.io/os: windows, pool: none}"))
	audit := func(exit int, more ...string) runResult {
		return u.run(exit, append([]string{"audit", "cluster.yaml", "--pause-image", pause, "--hyperv-class", "vm"}, more...)...)
	}

	workloads := audit(3, "--format", "json", "--no-cache").wantOutput("warning: Deployment default/nowhere").workloads()
	for name, want := range map[string]string{
		"fine": "ok", "unmatched": "broken no-match", "old": "broken wont-start", "linux": "broken linux-image", "os": "broken wrong-os",
		"vm": "broken build-mismatch", "pinned": "broken pinned", "nowhere": "unknown",
	} {
		equal(u, name, workloads[name].summary(), want)
	}
	equal(u, "requests for images that no Windows node pulls", src.count(lab.Request("GET HEAD", "/never/")), 0)
	equal(u, "reads of an image with two isolations", src.count(lab.Request("GET", "/old/blobs/")), 1)

	// The fix is a command, and gives the digest that it names.
	fix := strings.ReplaceAll(workloads["pinned"].Findings[0].Fix, "TARGET", src.ref("corrected"))
	_, promised, _ := strings.Cut(fix, "then pin ")
	u.exec(0, "sh", "-c", fix).wantOutput(promised)
	u.run(0, "check", promised, "--for", "22000")

	audit(3).wantOutput("8 workloads: 6 broken, 1 unknown, 1 ok", "kubectl patch deployment linux -n default", "(from --pause-image)")
	sync := audit(0, "--format", "sync").wantOutput("a mirror cannot fix "+src.ref("old:1"), "(pinned)", "belong on Linux nodes")
	equal(u, "sync file", sync.stdout, fmt.Sprintf("version: 1\nimages:\n  - source: %q\n    for: [22000]\n", src.ref("app:1")))

	u.writeFile("more.yaml", deployment("gone", src.ref("gone:1"), "")+deployment("folder", "oci:cluster", "os: {name: windows}, nodeName: none"))
	var junit struct {
		Cases []struct {
			Name    string    `xml:"name,attr"`
			Failure *struct{} `xml:"failure"`
			Error   *struct{} `xml:"error"`
			Skipped *struct{} `xml:"skipped"`
		} `xml:"testsuite>testcase"`
	}
	u.must(xml.Unmarshal([]byte(audit(1, "more.yaml", "--format", "junit").stdout), &junit))
	counts := map[string]int{}
	for _, c := range junit.Cases {
		counts[fmt.Sprint(c.Failure != nil, c.Error != nil, c.Skipped != nil)]++
	}
	equal(u, "failure, error, skipped", fmt.Sprint(counts), "map[false false false:1 false false true:2 false true false:1 true false false:6]")
	audit(1, "more.yaml", "--format", "sync").wantOutput("error: ", "gone:1", "images:")
}

func TestAuditOfThreeHundredWorkloadsIsShort(t *testing.T) {
	u := newUser(t)
	u.namedRegistries()
	objects := deployment("agent", linuxOnly, "tolerations: [{operator: Exists}]")
	for i := range 150 {
		objects += windowsNode(fmt.Sprint("n", i), "22000", "", "") + deployment(fmt.Sprint("w", i), nanoserver, selectsWindows) + deployment(fmt.Sprint("l", i), linuxOnly, "")
	}
	u.stdin = objects
	report := u.run(3, "audit", "-").wantOutput("301 workloads: 301 broken", "kubectl taint nodes", "kubectl patch deployment agent").stdout
	if lines := strings.Count(report, "\n"); lines > 30 || strings.Count(report, "kubectl") != 2 {
		u.Errorf("%d lines:\n%s", lines, report)
	}
}

func TestAuditJudgesNodesAfterAnUpgrade(t *testing.T) {
	u := newUser(t)
	u.namedRegistries()
	u.writeFile("nodes.yaml", windowsNode("a", "20348", "", ""))
	u.must(os.Mkdir(filepath.Join(u.dir, "chart"), 0o700))
	u.writeFile("chart/app.yml", deployment("app", nanoserver, selectsWindows))
	u.run(0, "audit", "chart", "--nodes", "nodes.yaml")
	app := u.run(3, "audit", "chart", "--nodes", "nodes.yaml", "--upgrade", "ltsc2025", "--format", "json").workloads()["app"]
	equal(u, "after the upgrade", fmt.Sprint(app.summary(), app.Nodes, app.Findings[0].Upgrade), "broken no-match no-match[a] true")
	u.stdin = deployment("app", nanoserver, "nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}")
	u.run(0, "audit", "-", "--nodes", "nodes.yaml", "--upgrade", "ltsc2025").wantOutput("1 unknown", "fits no node after the upgrade")
	u.run(0, "audit", "chart", "--for", "ltsc2025", "--runtime", "containerd:2.0").wantOutput("registry.k8s.io/pause:3.10 (assumed")
	u.stdin = "---\n{apiVersion: v1, kind: Node, metadata: {name: b}, status: {nodeInfo: " +
		"{operatingSystem: windows, architecture: amd64, kernelVersion: 10.0.20348.1, containerRuntimeVersion: 'containerd://1.7.20'}}}"
	u.run(0, "audit", "-", "--upgrade", "containerd:2.0").
		wantOutput("Pause image of b: registry.k8s.io/pause:3.8 ", "Pause image of b after the upgrade: registry.k8s.io/pause:3.10 ")
}

func TestAuditSaysWhenItsCorrectionsRemoveAMismatch(t *testing.T) {
	u := newUser(t)
	u.namedRegistries()
	u.writeFile("app.yaml", deployment("app", nanoserver, "runtimeClassName: vm"))
	audit := []string{"audit", "app.yaml", "--for", "26100", "--hyperv-class", "vm", "--pause-image", "rancher/pause:3.6"}
	u.run(3, audit...).wantOutput("build-mismatch: ", "the corrections of the other findings remove this mismatch too")
	file := u.run(0, append(audit, "--format", "sync")...)
	equal(u, "a warning that a mirror cannot help", strings.Contains(file.stderr, "cannot fix"), false)
	// Docker alone pulls both images, so nothing is corrected.
	u.run(0, append(audit, "--runtime", "docker", "--format", "sync")...).wantOutput("a mirror cannot fix " + nanoserver + " (build-mismatch)")

	u.stdin = file.stdout
	u.run(0, "sync", "-f", "-", "--to", "registry.example.com/win")
	if report := u.run(0, append(audit, "--mirror", "registry.example.com/win")...).stdout; strings.Contains(report, "build-mismatch") {
		u.Errorf("the mismatch is still there:\n%s", report)
	}
}

func TestTheSuggestedPipelineRunsAsPrinted(t *testing.T) {
	u := newUser(t)
	src := u.registry()
	dst, _ := u.tokenRegistry()
	u.writeFile("-my cluster.yaml", windowsNode("a", "22000", "", "")+deployment("app", src.seed("app:1", oneChildIndex()), ""))
	audit := []string{
		"audit", "--pause-image", src.seed("pause:1", sample.Pause()), "--for", "22621", "--for", "22631", "--format", "text", "-n", "default", "-n", "web",
		"--mirror", dst.Host, "--dest-username", lab.Username, "--dest-password-stdin", "--", "-my cluster.yaml",
	}
	u.stdin = lab.Password
	_, rest, _ := strings.Cut(u.run(3, audit...).stdout, "To correct these 2 images at once: ")
	pipeline, rest, _ := strings.Cut(rest, "\n")
	note, _, _ := strings.Cut(rest, "\n")
	equal(u, "the note", note, "  # first put the password in the environment variable WINMIRROR_DEST_PASSWORD")
	equal(u, "the pipeline", pipeline, fmt.Sprintf("winmirror audit './-my cluster.yaml' --pause-image %s --for 22621 --for 22631 --namespace default --namespace web"+
		" --mirror %s --dest-username %s --format sync | winmirror sync -f - --to %[2]s --dest-username %[3]s", src.ref("pause:1"), dst.Host, lab.Username))

	u.env = append(u.env, "WINMIRROR_DEST_PASSWORD="+lab.Password)
	u.exec(0, "bash", "-o", "pipefail", "-c", pipeline).wantOutput("2 pushed")
	u.run(0, audit...)

	u.stdin = deployment("app", src.ref("app:1"), "")
	u.run(3, "audit", "-", "--for", "22000", "--pause-image", src.ref("pause:1")).
		wantOutput(" --format sync | winmirror sync -f - --to MIRROR\n  # give the audit the same standard input\n")
	u.exec(3, "bash", "-c", "winmirror audit <(cat './-my cluster.yaml') --pause-image "+src.ref("pause:1")).wantOutput("# a pipe can be read only once")
}

func TestAnImageThatTwoRegistriesHaveIsMirroredOnce(t *testing.T) {
	u := newUser(t)
	_, dst, from, _ := u.sourceAndTarget(sample.Pause())
	u.writeFile("cluster.yaml", windowsNode("a", "22000", "", "")+deployment("app", u.registry().seed("app:1", sample.Pause()), ""))
	u.stdin = u.run(0, "audit", "cluster.yaml", "--pause-image", from, "--format", "sync").stdout
	u.run(0, "sync", "-f", "-", "--to", dst.Host)
	u.run(0, "audit", "cluster.yaml", "--pause-image", from, "--mirror", dst.Host)
}

func TestAuditLeavesOutImagesThatWouldReplaceEachOtherInTheMirror(t *testing.T) {
	u := newUser(t)
	src, dst, from, _ := u.sourceAndTarget(sample.Pause())
	u.writeFile("cluster.yaml", windowsNode("a", "22000", "", "")+deployment("app", from, "")+deployment("other", u.registry().seed("app:1", oneChildIndex()), ""))
	u.stdin = u.run(0, "audit", "cluster.yaml", "--pause-image", src.seed("pause:1", sample.Pause()), "--format", "sync").wantOutput("same name in a mirror").stdout
	u.run(0, "sync", "-f", "-", "--to", dst.Host).wantOutput("1 pushed", "pause:1")
}

func TestAuditTrustsAMirrorOnDockerOnlyForDockerHub(t *testing.T) {
	u := newUser(t)
	u.namedRegistries()
	u.run(0, "sync", "rancher/pause:3.6", nanoserver, "--to", "registry.example.com", "--for", "22000", "--foreign-layers", "embed")
	u.stdin = deployment("hub", "rancher/pause:3.6", "") + deployment("mcr", nanoserver, "")
	workloads := u.run(0, "audit", "-", "--for", "22000", "--runtime", "docker", "--pause-image", "rancher/pause:3.6", "--mirror", "registry.example.com", "--format", "json").
		wantOutput("only for Docker Hub").workloads()
	equal(u, "verdicts", workloads["hub"].Verdict+" "+workloads["mcr"].Verdict, "ok unknown")
}

func TestAuditAdvisesOnWorkloadsThatASelectorAloneDoesNotFix(t *testing.T) {
	u := newUser(t)
	u.namedRegistries()
	u.writeFile("nodes.yaml", windowsNode("a", "20348", "", "")+windowsNode("b", "17763", "", ""))
	for _, c := range []struct {
		objects string
		exit    int
		want    string
	}{
		{deployment("app", linuxOnly, "nodeName: a"), 3, "{template: {spec: {nodeName: null, nodeSelector:"},
		{deployment("app", nanoserver, "nodeName: b"), 3, "remove nodeName"},
		{deployment("app", nanoserver, "initContainers: [{name: old, image: 'mcr.microsoft.com/windows/nanoserver:1809'}]"), 3, "containers share no node"},
		{deployment("app", "", ""), 1, "unreadable: a container with no image"},
		{strings.Replace(deployment("db", "new", "nodeSelector: {kubernetes.io/os: linux}"), "Deployment", "StatefulSet", 1) + `---
apiVersion: v1
kind: Pod
metadata: {name: db-0, namespace: default, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db}]}
spec: {nodeName: a, containers: [{name: app, image: "` + linuxOnly + `"}]}`, 3, "kubectl delete pod db-0 -n default\n             # the pod is of an old revision"},
	} {
		u.stdin = c.objects
		u.run(c.exit, "audit", "-", "--nodes", "nodes.yaml").wantOutput(c.want)
	}
}

func TestAuditSaysWhenTheMirrorFails(t *testing.T) {
	u := newUser(t)
	src, dst, from, _ := u.sourceAndTarget(sample.Pause())
	u.run(0, "sync", from, "--to", dst.Host, "--for", "22000")
	u.writeFile("cluster.yaml", windowsNode("a", "22000", "", "")+deployment("app", from, ""))
	audit := []string{"audit", "cluster.yaml", "--pause-image", from, "--mirror", "http://" + dst.Host, "--no-cache"}
	src.Reset()
	u.run(0, audit...)
	equal(u, "requests at the upstream", src.count(lab.Any), 0)

	// A node goes to the upstream for a tag that is refused, but a lost child fails its pull.
	dst.Reset(lab.Refuse(http.StatusForbidden, "DENIED"))
	u.run(3, audit...).wantOutput("warning: the mirror failed", "as on a node: "+dst.Host, "--dest-username")
	dst.Reset(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			http.NotFound(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	u.run(1, audit...).wantOutput("unreadable: " + from)
}
