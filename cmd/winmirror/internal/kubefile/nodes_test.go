package kubefile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/filetest"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/textfile"
	"github.com/winmirror/winmirror/platform"
)

func jsonNode(name, system, architecture, kernel, runtime string) string {
	return fmt.Sprintf(`{"kind": "Node", "metadata": {"name": %q},
"status": {"nodeInfo": {"operatingSystem": %q, "architecture": %q, "osImage": "Windows 10 Pro",
"kernelVersion": %q, "containerRuntimeVersion": %q}}}
`, name, system, architecture, kernel, runtime)
}

func yamlNode(name, system, architecture, kernel, runtime string) string {
	return fmt.Sprintf(`kind: Node
metadata:
  name: %s
status:
  nodeInfo:
    architecture: %s
    containerRuntimeVersion: %s
    kernelVersion: %s
    operatingSystem: %s
    osImage: Windows 10 Pro
`, name, architecture, runtime, kernel, system)
}

// cluster is a Linux node and two Windows ones.
func cluster(node func(name, system, architecture, kernel, runtime string) string) []string {
	return []string{
		node("control", "linux", "amd64", "5.15.0-91-generic", "cri-o://1.28.1"),
		node("a", "windows", "amd64", "10.0.22000.1574", "containerd://1.6.14-k3s1"),
		node("b", "windows", "arm64", "10.0.26100.1", "docker://20.10.9"),
	}
}

func yamlItems(nodes []string) string {
	var text strings.Builder
	for _, node := range nodes {
		text.WriteString("- " + strings.ReplaceAll(strings.TrimSpace(node), "\n", "\n  ") + "\n")
	}
	return text.String()
}

func describeHosts(hosts []platform.Host) []string {
	var lines []string
	for _, host := range hosts {
		lines = append(lines, fmt.Sprint(host.Node, " ", host.Build, "/", host.Architecture, " ", host.Runtimes))
	}
	return lines
}

var nodeFiles = map[string]string{
	"JSON list":              `{"kind": "List", "items": [` + strings.Join(cluster(jsonNode), ",") + "]}\n",
	"the API's own list":     `{"kind": "NodeList", "items": [` + strings.ReplaceAll(strings.Join(cluster(jsonNode), ","), `"kind": "Node", `, "") + "]}\n",
	"bare JSON array":        "[" + strings.Join(cluster(jsonNode), ",") + "]\n",
	"several JSON documents": strings.Join(cluster(jsonNode), ""),
	"every node twice":       strings.Repeat(strings.Join(cluster(jsonNode), ""), 2),
	"YAML list":              "items:\n" + yamlItems(cluster(yamlNode)) + "kind: List\n",
	"bare YAML array":        yamlItems(cluster(yamlNode)),
	"several YAML documents": "---\n" + strings.Join(cluster(yamlNode), "---\n") + "---\n",
	"flow-style YAML":        "{kind: List, items: [" + strings.Join(cluster(jsonNode), ",") + ",],}\n",
}

func TestANodeFileGivesItsWindowsNodesHoweverItWasSaved(t *testing.T) {
	want := []string{"a 22000/amd64 [containerd:1.6.14]", "b 26100/arm64 [docker:20.10.9]"}
	for shape, text := range nodeFiles {
		for saving, text := range filetest.Savings(t, text) {
			nodes, err := piped(text).ReadHosts(textfile.Stdin)
			if got := describeHosts(nodes.Hosts); err != nil || !slices.Equal(got, want) || nodes.Warnings != nil {
				t.Errorf("%s, %s: got %q, %q, %v; want %q", shape, saving, got, nodes.Warnings, err, want)
			}
		}
	}
}

func TestOneNodeIsANodeFile(t *testing.T) {
	for text, want := range map[string]string{
		cluster(jsonNode)[1]: "a 22000/amd64 [containerd:1.6.14]",
		cluster(yamlNode)[1]: "a 22000/amd64 [containerd:1.6.14]",
		jsonNode("a", " Windows", " ", "10.0.22000.1 ", "docker"): "a 22000/amd64 [docker]",
		// A node that has not reported yet is known by its labels.
		"metadata: {name: new, labels: {kubernetes.io/os: windows, kubernetes.io/arch: arm64, node.kubernetes.io/windows-build: 10.0.20348}}": "new 20348/arm64 []",
	} {
		nodes, err := parseNodes([]byte(text))
		if got := describeHosts(nodes.Hosts); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%s\ngot %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAnUnknownRuntimeMeansEveryRuleAndAWarning(t *testing.T) {
	nodes, err := parseNodes([]byte(jsonNode("a", "windows", "amd64", "10.0.20348.1", "cri-o://1.30.0")))
	if err != nil || len(nodes.Hosts) != 1 || nodes.Hosts[0].Runtimes != nil {
		t.Fatalf("got %v, %v", nodes.Hosts, err)
	}
	if len(nodes.Warnings) != 1 || !strings.Contains(nodes.Warnings[0], `node a runs "cri-o://1.30.0"`) {
		t.Errorf("warnings: %q", nodes.Warnings)
	}
}

func TestAFileThatGivesNoWindowsNodeSaysWhy(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"Linux alone":            {cluster(jsonNode)[0], "no Windows node, only 1 of other systems"},
		"empty":                  {"", "no node at all"},
		"empty list":             {`{"kind": "List", "items": []}`, "no node at all"},
		"pods":                   {`{"kind": "List", "items": [{"kind": "Pod"}]}`, `it holds a "Pod"`},
		"kubectl's table":        {"NAME   STATUS\nwin-a  Ready\n", "plain text"},
		"other JSON":             {`{"schemaVersion": 2}`, "it is not the output of 'kubectl get nodes"},
		"a chart's values":       {"metadata: {}\nreplicas: 1", "it is not the output of 'kubectl get nodes"},
		"an error of the API":    {`{"kind": "Status", "status": "Failure"}`, `it holds a "Status"`},
		"cut short":              {cluster(jsonNode)[1][:40], "cut short"},
		"a missing comma":        {"{\n\"kind\": \"List\"\n\"items\": []}", "line 3"},
		"shallow ConvertTo-Json": {`{"items": [{"metadata": "@{name=a}"}]}`, "-Depth 10"},
		"Markdown fence":         {"```json\n{}\n```\n", "line 1 is a Markdown fence"},
		"no system":              {`{"metadata": {"name": "a"}}`, `node "a" does not say its system`},
		"no build":               {jsonNode("a", "windows", "amd64", "22H2", "docker"), `node "a": status.nodeInfo.kernelVersion`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := piped("").ReadHosts(filetest.Saved(t, "nodes.json", c.text))
			filetest.WantError(t, err, "nodes.json: ", c.want)
		})
	}
}

func FuzzNodes(f *testing.F) {
	for _, text := range nodeFiles {
		f.Add(text)
	}
	f.Add("items: &a [{items: *a}]")
	f.Fuzz(func(t *testing.T, text string) {
		nodes, err := piped(text).ReadHosts(textfile.Stdin)
		if (err == nil) == (len(nodes.Hosts) == 0) {
			t.Fatalf("got %d hosts and the error %v", len(nodes.Hosts), err)
		}
		for _, host := range nodes.Hosts {
			if host.Build == 0 || host.Node == "" || host.Architecture == "" {
				t.Errorf("incomplete host %+v", host)
			}
		}
	})
}
