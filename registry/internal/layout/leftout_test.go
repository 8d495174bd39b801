package layout

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/registry/internal/layout/tarfile/tartest"
	"github.com/winmirror/winmirror/registry/internal/store"
)

func TestUnreadableRecordOfLeftOutLayersIsRefused(t *testing.T) {
	for record, want := range map[string]string{`{"version":2,"layers":7}`: "has version 2", `{"layers":[]}`: "cannot be read", `[`: "cannot be read"} {
		index := fmt.Sprintf(`{"schemaVersion":2,"annotations":{%q:%q}}`, leftOutAnnotation, record)
		_, err := setWith(t, Options{}).Catalog(Path{Archive, tartest.File(t, tartest.Archive(t, map[string]string{"index.json": index}))}).Entries(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", record, err)
		}
	}
}

func TestOnlyLayersThatAreThereAreLeftOutLater(t *testing.T) {
	earlier, s := Path{Archive, tartest.File(t, partialExport(t))}, setWith(t, Options{})
	tagImage(t, targetIn(t, s, earlier, "r.test/a"), "1", "base")
	tagImage(t, targetIn(t, s, earlier, "r.test/b"), "1", "base", "b")
	s.Commit(t.Context())

	target := targetIn(t, setWith(t, Options{Since: []Path{earlier}}), Path{Folder, t.TempDir()}, "r.test/c")
	if _, err := target.Stat(t.Context(), store.Blob, digestOf("base")); fmt.Sprint(store.AsLeftOut(err).Repositories) != "[a b]" {
		t.Errorf("the base: got %+v", err)
	}
	for _, content := range []string{"absent", manifestOf("base")} {
		if _, err := target.Stat(t.Context(), store.Blob, digestOf(content)); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("%s: got %v", content, err)
		}
	}
}

func TestLostLayerThatAnEarlierLayoutHoldsIsRecordedThoughNoNameChanges(t *testing.T) {
	earlier, later := Path{Folder, t.TempDir()}, Path{Archive, tartest.File(t, partialExport(t))}
	s := setWith(t, Options{})
	tagImage(t, targetIn(t, s, earlier, "r.test/a"), "1", "absent")
	s.Commit(t.Context())

	s = setWith(t, Options{Since: []Path{earlier}})
	_, err := targetIn(t, s, later, "r.test/a").Stat(t.Context(), store.Blob, digestOf("absent"))
	if s.Commit(t.Context()); store.AsLeftOut(err) == nil || !strings.Contains(string(contentOf(t, later.Name)), leftOutAnnotation) {
		t.Errorf("got %v, or the archive has no record", err)
	}
}

func TestLeftoverOfARunWithoutSinceStaysOut(t *testing.T) {
	earlier, later := Path{Folder, t.TempDir()}, Path{Archive, tartest.File(t, nil)}
	s := setWith(t, Options{})
	tagImage(t, targetIn(t, s, earlier, "r.test/a"), "1", "BASE")
	s.Commit(t.Context())
	tagImage(t, targetIn(t, s, later, "r.test/a"), "1", "BASE")
	s.Close()

	s = setWith(t, Options{Since: []Path{earlier}})
	target := targetIn(t, s, later, "r.test/a")
	_, err := target.Stat(t.Context(), store.Blob, digestOf("BASE"))
	must(t, target.Tag(t.Context(), store.Tagging{Tag: "1", Role: store.Image, Node: nodeOf(manifestOf("BASE"))}))
	if s.Commit(t.Context()); store.AsLeftOut(err) == nil || target.CommitError() != nil || strings.Contains(string(contentOf(t, later.Name)), "BASE") {
		t.Errorf("got %v and %v, or the archive has the layer", err, target.CommitError())
	}
}
