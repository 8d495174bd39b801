package layout

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func TestCommitKeepsWhatOtherToolsWroteInTheIndex(t *testing.T) {
	entry := `{"x-entry":[1],"digest":"` + digestOf("theirs").String() + `","size":6,"platform":{"os":"windows","x-platform":true}}`
	field := `"x-serial":12345678901234567890`
	file := filepath.Join(t.TempDir(), "index.json")
	must(t, os.WriteFile(file, []byte(`{"schemaVersion": 2, `+field+`, "manifests": [`+entry+`]}`), 0o600))
	folderAt(t, filepath.Dir(file)).commitImage(t, "ours", "layer")
	if got := string(contentOf(t, file)); !strings.Contains(got, "["+entry+",") || !strings.Contains(got, field) {
		t.Errorf("index.json is %s", got)
	}
}

func TestPutReplacesByEitherNameAndANamelessEntryByDigest(t *testing.T) {
	entry := func(content string, annotations map[string]string) v1.Descriptor {
		return v1.Descriptor{Digest: digestOf(content), Annotations: annotations}
	}
	index, err := ParseIndex(nil)
	must(t, err)
	want := []v1.Descriptor{
		entry("a", map[string]string{RefName: "kept"}),
		entry("a", nil),
		entry("c", map[string]string{RefName: "1", ImageName: "registry.test/app:1"}),
	}
	for _, desc := range append([]v1.Descriptor{
		entry("a", nil), entry("a", map[string]string{RefName: "1"}), entry("b", map[string]string{ImageName: "registry.test/app:1"}),
	}, want...) {
		index.Put(desc)
	}
	if got := index.Entries(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

var invalidIndexes = []string{
	``, `null`, `[]`, `{}`, `{"schemaVersion":1}`, `{"schemaVersion":2,"manifests":{}}`, `{"schemaVersion":2,"manifests":[null]}`,
	`{"schemaVersion":2,"manifests":[{"digest":"sha256:../../x"}]}`,
}

func TestWhatIsNoIndexIsRefused(t *testing.T) {
	for _, text := range invalidIndexes {
		if _, err := ParseIndex([]byte(text)); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q: got %v, want ErrInvalid", text, err)
		}
	}
}

func FuzzParseIndex(f *testing.F) {
	for _, seed := range append([]string{indexOf("tag", "{}"), `{"schemaVersion":2,"manifests":null}`, `{"schemaVersion":1,"SchemaVersion":2}`}, invalidIndexes...) {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		index, err := ParseIndex(data)
		if err != nil {
			if !errors.Is(err, ErrInvalid) {
				t.Errorf("got %v, want ErrInvalid", err)
			}
			return
		}
		written, err := index.Bytes()
		must(t, err)
		again, err := ParseIndex(written)
		must(t, err)
		if !json.Valid(written) || !reflect.DeepEqual(again.Entries(), index.Entries()) || len(again.fields) < len(index.fields) {
			t.Errorf("%s was written as %s", data, written)
		}
	})
}
