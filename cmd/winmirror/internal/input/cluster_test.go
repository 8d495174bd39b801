package input

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

const (
	jsonPod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"image": "app"}]}}` + "\n"
	yamlPod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n    - image: app\n"
)

// readCluster gives each workload with its first image, if it may land on Windows.
func readCluster(files *Files, paths ...string) (string, error) {
	var cluster kube.Cluster
	warnings, err := files.ReadCluster(&cluster, paths)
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
		"a repeated key":           strings.Replace(yamlPod, "- image: app", "- image: old\n      image: app", 1),
		"labels that are numbers":  strings.Replace(yamlPod, "name: a", "name: a\n  labels: {version: 1.10, on: true, n: 7}", 1),
		"a merge":                  "x: &x {nodeSelector: {kubernetes.io/os: linux}, containers: [{image: app}]}\nkind: Pod\nmetadata: {name: a}\nspec: {nodeSelector: {}, <<: *x}\n",
	} {
		for encoding, text := range savings(t, text) {
			if got, err := readCluster(piped(text), Stdin); got != "Pod a app" || err != nil {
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
	got, err := readCluster(new(Files), dir, filepath.Join(dir, "values.yaml"))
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
		"":                       "has no Kubernetes object",
		"NAME READY\nweb 1/1\n":  "plain text",
		jsonPod[:50]:             "cut short",
		aliases:                  "the aliases expand",
		"[[[[[[[[[[[]]]]]]]]]]]": "nested more than 8 deep",
		"kind: Pod\nmetadata:\n  name: {{ .Values.name }}\n":                    "'helm template'",
		`{"kind": "Status", "apiVersion": "v1", "message": "forbidden"}`:        "an error from the API server: forbidden",
		`{"kind": "Pod", "spec": "@{containers=}"}`:                             "-Depth 100",
		`{"kind": "List", "items": ["@{kind=Pod}"]}`:                            "-Depth 100",
		"kind: Pod\nmetadata: {name: a}\nspec: {containers: {image: app}}":      `Pod "a": spec.containers is a JSON object`,
		"kind: Deployment\nmetadata: {name: a}\nspec: {replicas: 1}":            `Deployment "a": it has no containers`,
		"kind: List\nitems: {kind: Pod}":                                        "items",
		strings.Replace(yamlPod, "apiVersion: v1\nkind: Pod", "kind: [Pod]", 1): "has no Kubernetes object",
		strings.Replace(yamlPod, "kind: Pod\n", "", 1) + "---\n" + yamlPod:      `"a" has no kind`,
	} {
		_, err := readCluster(piped(text), Stdin)
		wantError(t, err, "standard input", want)
	}
}

func TestAnEmptyListIsNotAnError(t *testing.T) {
	if got, err := readCluster(piped("apiVersion: v1\nitems: []\nkind: List\n"), Stdin); got != "" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnItemThatStartsOnTheLineAfterItsDashIsRead(t *testing.T) {
	text := "kind: List\nmetadata:\nitems:\n- " + jsonPod + "\n-\n  " + strings.Replace(jsonPod, `"a"`, `"b"`, 1) + "\n"
	if got, err := readCluster(piped(text), Stdin); got != "Pod a app; Pod b app" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyALineEndOfJSONStartsASeparatorInJSON(t *testing.T) {
	texts := []string{`{"kind": "Service"}` + "\r---\r" + jsonPod}
	for _, yamlLineEnd := range []string{"\u0085", "\u2028", "\u2029"} {
		texts = append(texts, `{"kind": "ConfigMap", "data": {"a": "b`+yamlLineEnd+`--- c"}}`+"\n"+jsonPod)
	}
	for _, text := range texts {
		if got, err := readCluster(piped(text), Stdin); got != "Pod a app" || err != nil {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestAListAsKubectlPrintsItIsConvertedItemByItem(t *testing.T) {
	const text = "apiVersion: v1\nitems:\n- a: b\n- c: '*'\nkind: List\nmetadata:\n  resourceVersion: \"\"\n"
	const want = `{"apiVersion":"v1","items":[{"a":"b"},{"c":"*"}],"kind":"List","metadata":{"resourceVersion":""}}`
	for _, lineEnd := range []string{"\n", "\r\n"} {
		if got := convertList([]byte(strings.ReplaceAll(text, "\n", lineEnd))); string(got) != want {
			t.Errorf("with %q: got %s", lineEnd, got)
		}
	}
}

func FuzzAListReadsAlikeItemByItem(f *testing.F) {
	f.Add("apiVersion: v1\nitems:\n- a: |\n    text\n\n- [b]\nkind: List\n")
	f.Add("a:\nitems:\n- b\n-")                          // the last item has no space after its dash
	f.Add("a: \"b\nitems:\n- c\nd\"\n")                  // the list is inside a string
	f.Add("a: &x b\nitems:\n- &x c\nd: *x\n")            // an item defines an anchor again
	f.Add("a: b\nitems:\n- |\n  c\n\u0085  # d\ne: f\n") // an item goes on after another kind of line break
	f.Add("a: b\nitems:\n- c\r---\r[]\n")                // so does the next document
	f.Fuzz(func(t *testing.T, text string) {
		var byItem, whole any
		list := convertList([]byte(text))
		if list == nil || convertYAML([]byte(text), &aliasCounter{}, func(doc []byte) error { return json.Unmarshal(doc, &whole) }) != nil {
			return
		}
		if err := json.Unmarshal(list, &byItem); err != nil || !reflect.DeepEqual(byItem, whole) {
			t.Errorf("got %s (%v), want %v", list, err, whole)
		}
	})
}

func FuzzCluster(f *testing.F) {
	f.Add(jsonPod)
	f.Add("x: &x {a: 1}\n<<: *x\n" + yamlPod)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := readCluster(piped(text), Stdin); err != nil && !strings.Contains(err.Error(), "standard input") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
