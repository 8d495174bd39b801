package e2e

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/containerd/v2/core/remotes/docker/config"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/e2e/internal/lab"
	"github.com/winmirror/winmirror/e2e/internal/sample"
)

type auditedWorkload struct {
	Kind, Namespace, Name, Isolation, Verdict string
	Nodes, Needs                              []string
	Findings                                  []struct {
		Image, Container, Cause, Reason, Fix string
		File, Template                       string
		Line                                 int
		Nodes                                []string
		Upgrade                              bool
		Ignored                              *struct{ Reason string }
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

// windowsNode is a node of RKE2, whose pause image is rancher/pause:3.6.
func windowsNode(name, build, labels, taints string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Node
metadata: {name: %s, annotations: {rke2.io/node-args: '["agent"]'}, labels: {kubernetes.io/os: windows, node.kubernetes.io/windows-build: 10.0.%s, %s}}
spec: {taints: [%s]}
status:
  allocatable: {pods: "500"}
  nodeInfo: {operatingSystem: windows, architecture: amd64, kernelVersion: 10.0.%[2]s.2227, containerRuntimeVersion: "containerd://1.6.14+unknown", kubeletVersion: v1.24.9}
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
	winMirror      = "registry.example.com/win/{registry}"
)

// withHyperV gives a node the first containerd that runs pods under Hyper-V isolation.
func withHyperV(node string) string { return strings.Replace(node, "1.6.14+unknown", "1.7.1-k3s1", 1) }

// correctCluster runs the three commands that take a cluster from broken to working.
// arguments name the cluster. It leaves the hosts.toml files in certs.d.
func (u *user) correctCluster(registries *lab.NamedRegistries, arguments ...string) {
	u.Helper()
	audit := func(exit int, more ...string) runResult {
		return u.run(exit, slices.Concat([]string{"audit"}, arguments, more)...)
	}
	audit(3).wantOutput("no-match: rancher/pause:3.6, the pause image", "no-match: "+nanoserver, " --fix --mirror 'MIRROR/{registry}'")
	// The images are from two registries, so --fix would refuse this mirror as it is.
	audit(3, "--mirror", "registry.example.com/win").wantOutput(" --fix --mirror '" + winMirror + "'\n")
	audit(3, "--fix", "--dry-run", "--mirror", winMirror).wantOutput("Would write registry.example.com/win/docker.io/rancher/pause:3.6@", "clone  windows/amd64")
	equal(u, "writes before the fix", len(registries.Mirror.Requests(lab.Writes)), 0)

	fixed := audit(0, "--fix", "--mirror", winMirror).wantOutput("0 broken, 0 unknown", "Wrote registry.example.com/win/mcr.microsoft.com/windows/nanoserver:ltsc2022@")
	_, next, _ := strings.Cut(fixed.stdout, "unless they use it already: ")
	equal(u, "the next step", next, "winmirror node-config rke2 --mirror '"+winMirror+"' docker.io mcr.microsoft.com\n")
	u.exec(0, "sh", "-c", next).wantOutput("https://registry.example.com/v2/win/docker.io", `C:\etc\rancher\rke2\registries.yaml`)
	u.run(0, "check", "registry.example.com/win/docker.io/rancher/pause:3.6", "--for", "win11")

	registries.Mirror.Reset()
	audit(0, "--fix", "--mirror", winMirror).wantOutput("Nothing was written.")
	equal(u, "writes of a repeated fix", len(registries.Mirror.Requests(lab.Writes)), 0)
	if len(registries.Mirror.Requests(lab.Request("GET HEAD", "/v2/win/docker.io/rancher/pause/manifests/3.6?ns=docker.io"))) == 0 {
		u.Error("the mirror was not asked as containerd asks")
	}
	// The sync file keeps the same images current.
	u.stdin = audit(0, "--mirror", winMirror, "--format", "sync").stdout
	u.run(0, "sync", "-f", "-").wantOutput("2 images: 0 pushed, 2 unchanged")
	u.stdin = ""
	u.run(0, "node-config", "containerd", "--mirror", winMirror, "--ca-file", registries.CA.File, "--output", "certs.d", "docker.io", "mcr.microsoft.com")
}

func TestAuditLeadsFromABrokenClusterToAWorkingOne(t *testing.T) {
	u := newUser(t)
	registries := u.namedRegistries()
	u.correctCluster(registries, "-n", "shop", examplePath(u, "cluster.yaml"))
	equal(u, "requests for a workload that stays on Linux", len(registries.Hub.Requests(lab.Request("GET HEAD", "nginx"))), 0)
}

func TestAFixKeepsClonesIndexOnly(t *testing.T) {
	u := newUser(t)
	image := func(seed string) *sample.Manifest {
		return sample.List(sample.Small(seed, sample.Windows(sample.Server2022)))
	}
	src, dst, from, _ := u.sourceAndTarget(image("first"))
	mirror := dst.ref("win")
	u.run(0, "sync", from, "--to", mirror, "--for", "25398", "--index-only")
	src.seed("app:1", image("patched"))
	u.writeFile("cluster.yaml", windowsNode("a", "25398", "", "")+deployment("app", from, selectsWindows))
	audit := []string{"audit", "cluster.yaml", "--pause-image", from, "--mirror", mirror}
	want := u.run(0, "copy", from, "oci:want", "--for", "25398", "--index-only").digest()

	u.run(0, append(audit, "--format", "sync")...).wantOutput("index-only: true")
	u.run(0, append(audit, "--fix")...).wantOutput("Wrote " + dst.ref("win/app:1@") + want.String())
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
	pause, app := src.seed("pause:1", sample.List(child("10.0.25398.1"))), sample.List(child(sample.Server2022))
	u.writeFile("cluster.yaml", withHyperV(windowsNode("a", "25398", "", ""))+
		"---\n{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: own}\n"+
		deployment("fine", pause, selectsWindows)+
		deployment("unmatched", src.seed("app:1", app), selectsWindows)+
		deployment("old", src.seed("old:1", child(sample.Server2019)), selectsWindows)+
		deployment("linux", src.seed("linux:1", sample.List(sample.Small("linux", sample.Linux("amd64")))), "")+
		deployment("os", src.ref("never:1"), "os: {name: linux}")+
		deployment("vm", src.ref("old:1"), "runtimeClassName: vm")+
		deployment("pinned", src.ref("app@"+app.Digest.String()), selectsWindows))
	u.writeFile("nowhere.yaml", deployment("nowhere", src.ref("never:1"), "nodeSelector: {kubernetes.io/os: windows, pool: none}"))
	audit := func(exit int, more ...string) runResult {
		return u.run(exit, append([]string{"audit", "cluster.yaml", "--pause-image", pause, "--hyperv-class", "vm"}, more...)...)
	}

	workloads := audit(1, "nowhere.yaml", "--format", "json", "--no-cache").wantOutput("warning: Deployment default/nowhere").workloads()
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
	u.run(0, "check", promised, "--for", "25398")

	audit(3).wantOutput("7 workloads: 6 broken, 0 unknown, 1 ok", "where:     cluster.yaml:", "kubectl patch deployment linux -n default", "(from --pause-image)")
	sync := audit(0, "--format", "sync").wantOutput("a mirror cannot fix "+src.ref("old:1"), "(pinned)", "belong on Linux nodes")
	equal(u, "sync file", sync.stdout, fmt.Sprintf("version: 1\nimages:\n  - source: %s\n    for: [25398]\n", src.ref("app:1")))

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
	equal(u, "failure, error, skipped", fmt.Sprint(counts), "map[false false false:1 false true false:2 true false false:6]")
	// The sync then fails by the name of the image that could not be read.
	u.stdin = audit(1, "more.yaml", "--format", "sync").wantOutput("error: ", "gone:1").stdout
	u.run(1, "sync", "-f", "-", "--to", "oci:out").wantOutput("1 pushed", "failed    "+src.ref("gone:1"))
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
	u.run(3, "audit", "-", "--nodes", "nodes.yaml", "--upgrade", "ltsc2025").
		wantOutput("fits no node after the upgrade", "0          run as they are", "1          need a label", "1          need another node selector", "On 1 node, the pause image rancher/pause:3.6 needs a label.")
	// The hosts of --for are upgraded too. A workload that cannot be judged is in the report, which --quiet keeps.
	u.run(3, "audit", "chart", "--for", "ltsc2022", "--runtime", "containerd:1.6.14", "--pause-image", "rancher/pause:3.6", "--upgrade", "ltsc2025").
		wantOutput("1          need a label")
	u.stdin = deployment("app", nanoserver, "nodeSelector: {kubernetes.io/os: Windows}")
	u.run(1, "audit", "-", "--nodes", "nodes.yaml", "--quiet").wantOutput("unknown: the workload", "no Windows node fits", "workloads: Deployment default/app", "where:")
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
	audit := []string{"audit", "app.yaml", "--for", "26100", "--runtime", "containerd:1.7,docker", "--hyperv-class", "vm", "--pause-image", "rancher/pause:3.6"}
	u.run(3, audit...).wantOutput("build-mismatch: ", "the corrections of the other findings remove this mismatch too")
	file := u.run(0, append(audit, "--format", "sync")...)
	equal(u, "a warning that a mirror cannot help", strings.Contains(file.stderr, "cannot fix"), false)
	// Docker alone pulls both images, so nothing is corrected.
	u.run(0, "audit", "app.yaml", "--for", "26100", "--runtime", "docker", "--hyperv-class", "vm", "--pause-image", "rancher/pause:3.6", "--format", "sync").
		wantOutput("a mirror cannot fix " + nanoserver + " (build-mismatch)")

	u.stdin = file.stdout
	u.run(0, "sync", "-f", "-", "--to", "registry.example.com/win")
	if report := u.run(0, append(audit, "--mirror", "registry.example.com/win")...).stdout; strings.Contains(report, "build-mismatch") {
		u.Errorf("the mismatch is still there:\n%s", report)
	}
}

func TestTheSuggestedFixRunsAsPrinted(t *testing.T) {
	u := newUser(t)
	src := u.registry()
	dst, _ := u.tokenRegistry()
	u.writeFile("-my cluster.yaml", windowsNode("a", "22000", "", "")+deployment("app", src.seed("app:1", oneChildIndex()), ""))
	audit := []string{
		"audit", "--pause-image", src.seed("pause:1", sample.Pause()), "--for", "22621", "--format", "text", "-n", "default",
		"--mirror", dst.Host, "--dest-username", lab.Username, "--dest-password-stdin", "--", "-my cluster.yaml",
	}
	u.stdin = lab.Password
	_, rest, _ := strings.Cut(u.run(3, audit...).stdout, "To copy 2 images into the mirror, corrected: ")
	command, rest, _ := strings.Cut(rest, "\n")
	note, _, _ := strings.Cut(rest, "\n")
	equal(u, "the note", note, "  # give the audit the same standard input")
	equal(u, "the command", command, fmt.Sprintf("winmirror audit './-my cluster.yaml' --pause-image %s --for 22621 --namespace default"+
		" --dest-username %s --dest-password-stdin --fix --mirror %s", src.ref("pause:1"), lab.Username, dst.Host))

	u.exec(0, "sh", "-c", command).wantOutput("Wrote " + dst.ref("app:1@"))
	u.run(0, audit...).wantOutput("The mirror needs a login, so the nodes need one too")
	u.exec(3, "bash", "-c", "winmirror audit <(cat './-my cluster.yaml') --pause-image "+src.ref("pause:1")).wantOutput("# a pipe can be read only once")
}

func TestTwoRegistriesWithOnePathNeedAPrefixEach(t *testing.T) {
	u := newUser(t)
	src, dst, from, _ := u.sourceAndTarget(sample.Pause())
	other := u.registry().seed("app:1", oneChildIndex())
	u.writeFile("cluster.yaml", windowsNode("a", "22000", "", "")+deployment("app", from, "")+deployment("other", other, ""))
	audit := []string{"audit", "cluster.yaml", "--pause-image", src.seed("pause:1", sample.Pause()), "--mirror"}
	u.run(2, append(audit, dst.ref("win"), "--fix")...).wantOutput("--mirror '" + dst.ref("win/{registry}'"))
	dst.wantNoWrites()

	// An earlier sync has put one registry's image where the nodes ask for both.
	u.run(0, "sync", from, src.ref("pause:1"), "--to", dst.ref("win"), "--for", "win11")
	workloads := u.run(3, append(audit, dst.ref("win"), "--format", "json")...).workloads()
	equal(u, "verdicts", workloads["app"].summary()+", "+workloads["other"].summary(), "ok, broken stale")

	written := decode[struct{ Written []copyDocument }](u, u.run(0, append(audit, dst.ref("win/{registry}"), "--fix", "--format", "json")...).stdout).Written
	equal(u, "images written", len(written), 3)
	for _, image := range written {
		digest, err := v1.NewHash(image.Digest)
		u.must(err)
		dst.wantImage(strings.TrimPrefix(image.Target, dst.Host+"/"), digest)
	}
}

func TestADockerNodeCannotUseAMirrorWithAPrefix(t *testing.T) {
	u := newUser(t)
	u.namedRegistries()
	u.writeFile("app.yaml", deployment("app", nanoserver, ""))
	audit := []string{"audit", "app.yaml", "--for", "22000", "--runtime", "docker", "--pause-image", "rancher/pause:3.6", "--mirror"}
	for mirror, exit := range map[string]int{"registry.example.com": 0, "registry.example.com/win": 3} {
		u.run(0, "sync", "rancher/pause:3.6", "--to", mirror, "--for", "win11", "--foreign-layers", "embed")
		if result := u.run(exit, append(audit, mirror)...); exit == 3 {
			result.wantOutput("wont-start: rancher/pause:3.6", "only if the mirror has no prefix")
		}
	}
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

func TestAuditSaysWhenTheMirrorOrTheSourceFails(t *testing.T) {
	u := newUser(t)
	src, dst, from, _ := u.sourceAndTarget(sample.Pause())
	u.run(0, "sync", from, "--to", dst.Host, "--for", "win11")
	u.writeFile("cluster.yaml", windowsNode("a", "22000", "", "")+deployment("app", from, ""))
	audit := []string{"audit", "cluster.yaml", "--pause-image", from, "--mirror", "http://" + dst.Host, "--no-cache"}
	src.Reset()
	u.run(0, audit...)
	equal(u, "requests at the source", src.count(lab.Any), 1)

	dst.Reset(lab.Refuse(http.StatusForbidden, "DENIED"))
	u.run(1, append(audit, "--fix")...).wantOutput("unreadable: "+from, "mirror "+dst.Host, "--dest-username")
	dst.wantNoWrites()
	dst.Reset(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			http.NotFound(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	u.run(1, audit...).wantOutput("unreadable: "+from, "--repair")

	dst.Reset()
	src.Close()
	inAirGap := u.run(0, audit...).wantOutput(src.Host + " could not be reached, so 1 of the mirror's images may be out of date")
	equal(u, "warnings", strings.Count(inAirGap.stderr, "warning: "+src.Host), 1)
}
