package kubefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/filetest"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/textfile"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

const (
	jsonPod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"image": "app"}]}}` + "\n"
	yamlPod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n    - image: app\n"
)

func piped(text string) *Reader {
	return &Reader{Text: &textfile.Reader{Stdin: strings.NewReader(text)}}
}

// readCluster gives each workload with its first image, if it may land on Windows.
func readCluster(files *Reader, paths ...string) (string, error) {
	var cluster kube.Cluster
	warnings, unread, err := files.ReadCluster(&cluster, paths)
	for _, err := range unread {
		warnings = append(warnings, "unread "+err.Error())
	}
	for _, w := range cluster.Inventory(kube.Options{Hosts: []platform.Host{{Build: 20348}}}).Workloads {
		if len(w.Nodes) > 0 {
			warnings = append(warnings, w.String()+" "+w.Containers[0].Image)
		}
	}
	return strings.Join(warnings, "; "), err
}

func TestWorkloadsAreReadHoweverTheyWereSaved(t *testing.T) {
	for shape, text := range map[string]string{
		"kubectl's JSON":           `{"apiVersion": "v1", "items": [` + jsonPod + `], "kind": "List"}`,
		"the API's own list":       `{"apiVersion": "v1", "kind": "PodList", "items": [` + strings.Replace(jsonPod, `"apiVersion": "v1", "kind": "Pod", `, "", 1) + "]}",
		"JSON between separators":  `{"kind": "Service"}` + "\n---\n" + jsonPod,
		"helm template":            "Pulled: r/chart:1\n---\n# Source: empty.yaml\n---\nkind: AllowList\nitems: 1\n---\n" + yamlPod,
		"kubectl's YAML":           "apiVersion: v1\nitems:\n- kind: Service\n# comment\n" + yamlItems([]string{yamlPod}) + "kind: List\n",
		"an alias of another item": "items:\n- &x {kind: Service}\n- *x\n" + yamlItems([]string{yamlPod}) + "kind: List\n",
		"flow style":               "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{image: app}]}}\n# a comment\n",
		"a list that has no items": "{apiVersion: v1, kind: PodList}\n---\n" + yamlPod,
		"a repeated key":           strings.Replace(yamlPod, "- image: app", "- image: old\n      image: app", 1),
		"labels that are numbers":  strings.Replace(yamlPod, "name: a", "name: a\n  labels: {version: 1.10, on: true, n: 7}", 1),
		"a merge":                  "x: &x {nodeSelector: {kubernetes.io/os: linux}, containers: [{image: app}]}\nkind: Pod\nmetadata: {name: a}\nspec: {<<: *x, nodeSelector: {}}\n",
	} {
		for encoding, text := range filetest.Savings(t, text) {
			if got, err := readCluster(piped(text), textfile.Stdin); got != "Pod a app" || err != nil {
				t.Errorf("%s, %s: got %q, %v", shape, encoding, got, err)
			}
		}
	}
}

func TestAFolderGivesItsYAMLAndJSONFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a/pod.YML": yamlPod, "b.json": strings.Replace(jsonPod, `"a"`, `"b"`, 1), "values.yaml": "kind: [1]\nitems: [a]", "README.md": "text", ".git/x.yaml": "{{",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, err := readCluster(piped(""), dir, filepath.Join(dir, "values.yaml"))
	if !strings.Contains(got, "values.yaml has no Kubernetes object") || !strings.HasSuffix(got, "; Pod a app; Pod b app") || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFileThatCannotBeAuditedSaysWhy(t *testing.T) {
	aliases := "a0: &a0 [a, a]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		"":                      "has no Kubernetes object",
		"NAME READY\nweb 1/1\n": "plain text",
		jsonPod[:50]:            "cut short",
		aliases:                 "the aliases expand",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]":                           "the aliases expand",
		yamlPod + "---\n" + yamlPod + "  - b\n":                                                                       "line 13: ",
		strings.Replace(yamlPod, "kind", "Kind", 1):                                                                   `the key "kind" must be in lower case`,
		`{"kind": "List", "Items": [` + jsonPod + "]}":                                                                "must be in lower case",
		"[[[[[[[[[[[]]]]]]]]]]]":                                                                                      "nested more than 8 deep",
		"kind: Pod\nmetadata:\n  name: {{ .Values.name }}\n":                                                          "'helm template'",
		`{"kind": "Status", "apiVersion": "v1", "message": "forbidden"}`:                                              "an error from the API server: forbidden",
		`{"kind": "Pod", "spec": "@{containers=}"}`:                                                                   "-Depth 100",
		`{"kind": "List", "items": ["@{kind=Pod}"]}`:                                                                  "-Depth 100",
		"kind: Pod\nmetadata: {name: a}\nspec: {containers: {image: app}}":                                            `Pod "a": spec.containers is a JSON object`,
		"kind: Deployment\nmetadata: {name: a}\nspec: {replicas: 1}":                                                  `Deployment "a": it has no containers`,
		"kind: List\nitems: {kind: Pod}":                                                                              "items",
		strings.Replace(yamlPod, "apiVersion: v1\nkind: Pod", "kind: [Pod]", 1):                                       "has no Kubernetes object",
		strings.Replace(yamlPod, "kind: Pod\n", "", 1) + "---\n" + yamlPod:                                            `"a" has no kind`,
		"apiVersion: v1\nkind: Node.\nmetadata: {name: a}\n---\n" + yamlPod:                                           `the object "a" has the kind "Node."`,
		"apiVersion: v1\nkind: \uff2eode\nmetadata: {name: a}\n---\n" + yamlPod:                                       `has the kind "\uff2eode"`,
		"kind: Pod.\nmetadata: {generateName: a-}\n---\n" + yamlPod:                                                   `the object "a-" has the kind "Pod."`,
		`{"kind": "Pod", "spec": {"nodeSelector": {"a": "b"}}, "spec": {"containers": [{"image": "app"}]}}`:           `duplicate field "spec"`,
		`{"kind": "Pod", "spec": {"nodeSelector": {"a": "b"}, "nodeSelector": {}, "containers": [{"image": "app"}]}}`: `duplicate field "spec.nodeSelector"`,
	} {
		_, err := readCluster(piped(text), textfile.Stdin)
		filetest.WantError(t, err, "standard input", want)
	}
}

func TestAnEmptyListIsNotAnError(t *testing.T) {
	if got, err := readCluster(piped("apiVersion: v1\nitems: []\nkind: List\n"), textfile.Stdin); got != "" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnItemThatStartsOnTheLineAfterItsDashIsRead(t *testing.T) {
	text := "kind: List\nmetadata:\nitems:\n- " + jsonPod + "\n-\n  " + strings.Replace(jsonPod, `"a"`, `"b"`, 1) + "\n"
	if got, err := readCluster(piped(text), textfile.Stdin); got != "Pod a app; Pod b app" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyALineEndOfJSONStartsASeparatorInJSON(t *testing.T) {
	texts := []string{`{"kind": "Service"}` + "\r---\r" + jsonPod}
	for _, yamlLineEnd := range []string{"\u0085", "\u2028", "\u2029"} {
		texts = append(texts, `{"kind": "ConfigMap", "data": {"a": "b`+yamlLineEnd+`--- c"}}`+"\n"+jsonPod)
	}
	for _, text := range texts {
		if got, err := readCluster(piped(text), textfile.Stdin); got != "Pod a app" || err != nil {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestAFileInAFolderThatCannotBeReadHidesNoOther(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	named := func(name string) string { return strings.Replace(yamlPod, "name: a", "name: "+name, 1) }
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "settings.json"), []byte("{\n  // a comment\n  \"a\": [1,\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "two.yaml"), []byte("kind: Deployment\nmetadata: {name: patch}\n---\n"+named("b")), 0o600),
		os.WriteFile(filepath.Join(elsewhere, "linked.yaml"), []byte(named("c")), 0o600),
		os.Symlink(elsewhere, filepath.Join(dir, "base")),
		os.Symlink(dir, filepath.Join(elsewhere, "loop")),
		os.Symlink("nowhere", filepath.Join(dir, "gone.yaml")),
	)
	if err != nil {
		t.Skipf("the files could not be made, as on Windows without the right to make links: %v", err)
	}
	got, err := readCluster(piped(""), dir)
	for _, want := range []string{"settings.json: line 2", `two.yaml: Deployment "patch": it has no containers`, "gone.yaml", "; Pod b app; Pod c app"} {
		if !strings.Contains(got, want) || strings.Count(got, "unread") != 3 || err != nil {
			t.Errorf("got %q, %v; want %q in it", got, err, want)
		}
	}
}

// locations gives the place of each container's image.
func locations(t *testing.T, text string) string {
	t.Helper()
	var cluster kube.Cluster
	files := piped(text)
	if _, _, err := files.ReadCluster(&cluster, []string{textfile.Stdin}); err != nil {
		t.Fatal(err)
	}
	var places []string
	for _, w := range cluster.Inventory(kube.Options{}).Workloads {
		for _, c := range w.Containers {
			at := files.Locate(c.Origin, c.Name, c.Image)
			places = append(places, strings.TrimSpace(fmt.Sprint(at.Line, " ", at.Template)))
		}
	}
	return strings.Join(places, ", ")
}

func TestAnImageIsFoundOnItsLine(t *testing.T) {
	const chart = `---
# Source: shop/templates/config.yaml
kind: ConfigMap
metadata: {name: a}
data: {image: app}
---
# Source: shop/templates/pod.yaml
kind: Pod
metadata:
  name: a
spec:
  # image: app
  initContainers:
    - image: app
      name: init
  containers:
    - name: main
      image: "app"
  volumes:
    - name: data
      image:
        reference: data
---
kind: Pod
metadata: {name: a}
spec: {containers: [{name: main, image: second}]}
`
	const list = `{"kind": "List", "items": [
  {"kind": "Pod", "metadata": {"name": "b"}, "spec": {"containers": [
	{"image": "app"}]}},
  {"kind": "Pod", "metadata": {"name": "a", "namespace": "shop"},
   "status": {"containerStatuses": [{"image": "app"}]},
   "spec": {"containers": [{"image": "app"}]}}]}
` + jsonPod
	for text, want := range map[string]string{
		chart: "14 shop/templates/pod.yaml, 18 shop/templates/pod.yaml, 22 shop/templates/pod.yaml, 26",
		list:  "7, 3, 6",
		strings.Replace(list, "]}\n"+jsonPod, "]} null\n"+jsonPod, 1):                                "7, 3, 6",
		"kind: PodList\nitems:\n- metadata: {name: a}\n  spec:\n    containers:\n    - image: app\n": "6",
		"x: &x\n  image: app\nkind: Pod\nmetadata: {name: a}\nspec: {containers: [*x]}\n":            "2",
		"kind: Plan\nmetadata: {name: a}\nspec:\n  version: v1\n  upgrade: {image: up}\n":            "5",
	} {
		for _, saving := range []string{"UTF-8", "BOM", "CRLF", "UTF-16LE"} {
			if got := locations(t, filetest.Savings(t, text)[saving]); got != want {
				t.Errorf("%s:\n%s\ngot  %s\nwant %s", saving, text, got, want)
			}
		}
	}
}

func FuzzCluster(f *testing.F) {
	f.Add(jsonPod)
	f.Add("x: &x {a: 1}\n<<: *x\n" + yamlPod)
	f.Fuzz(func(t *testing.T, text string) {
		files := piped(text)
		if _, err := readCluster(files, textfile.Stdin); err != nil && !strings.Contains(err.Error(), "standard input") {
			t.Errorf("the error does not name the file: %v", err)
		}
		lines := 1 + len(text) // a line has at least its line end
		if at := files.Locate(kube.Origin{File: textfile.Stdin, Kind: "Pod", Name: "a"}, "", "app"); at.Line < 0 || at.Line > lines {
			t.Errorf("the image is on line %d of %d", at.Line, lines)
		}
	})
}
