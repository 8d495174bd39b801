package layout

import (
	"context"
	"errors"
	"io"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile/tartest"
	"github.com/winmirror/winmirror/registry/internal/store"
)

func TestRepositoriesShareBlobsButNotTags(t *testing.T) {
	s, path := setWith(t, Options{}), Path{Folder, t.TempDir()}
	a, b := targetIn(t, s, path, "r.test/a"), targetIn(t, s, path, "r.test/b")
	digest := tagImage(t, a, "1", "layer")
	if got, err := a.Resolve(t.Context(), "1"); err != nil || got.Digest != digest {
		t.Errorf("its own tag: got %v and %v", got.Digest, err)
	}
	if _, err := b.Resolve(t.Context(), "1"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the other's tag: got %v", err)
	}
	if size, err := b.Stat(t.Context(), store.Blob, digestOf("layer")); err != nil || size != 5 {
		t.Errorf("the other's blob: got %d and %v", size, err)
	}
}

func TestBlobOpensAtAnOffsetAndOnlyAtItsSize(t *testing.T) {
	target := targetIn(t, setWith(t, Options{}), Path{Archive, tartest.File(t, nil)}, "r.test/a")
	tagImage(t, target, "1", "layer")
	body, err := target.OpenBlob(t.Context(), v1.Descriptor{Digest: digestOf("layer"), Size: 5}, 2)
	must(t, err)
	defer body.Close()
	if got, err := io.ReadAll(body); err != nil || string(got) != "yer" {
		t.Errorf("got %q and %v", got, err)
	}
	for content, want := range map[string]error{"layer": blob.ErrCorrupt, "other": store.ErrNotFound} {
		if _, err := target.OpenBlob(t.Context(), v1.Descriptor{Digest: digestOf(content), Size: 6}, 0); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", content, err, want)
		}
	}
}

func TestConflictAtCommitFailsOnlyItsOwnStore(t *testing.T) {
	path, ours, theirs := Path{Folder, t.TempDir()}, setWith(t, Options{}), setWith(t, Options{})
	careful, other := targetIn(t, ours, path, "r.test/a"), targetIn(t, ours, path, "r.test/b")
	must(t, careful.Tag(t.Context(), store.Tagging{Tag: "1", Role: store.Image, Update: func(_ context.Context, current v1.Hash) (*manifest.Node, error) {
		if current != (v1.Hash{}) {
			return nil, store.ErrTagExists
		}
		return nodeOf(manifestOf()), nil
	}}))
	tagImage(t, other, "1", "other")
	want := tagImage(t, targetIn(t, theirs, path, "r.test/a"), "1", "theirs")
	theirs.Commit(t.Context())
	ours.Commit(t.Context())

	if !errors.Is(careful.CommitError(), store.ErrTagExists) || other.CommitError() != nil {
		t.Errorf("got %v and %v", careful.CommitError(), other.CommitError())
	}
	wantListed(t, path, "image r.test/a:1", "image r.test/b:1")
	if got, err := setWith(t, Options{}).Catalog(path).Find(t.Context(), nameOf(t, "r.test/a:1"), v1.Hash{}); err != nil || got.Descriptor.Digest != want {
		t.Errorf("the other writer's image is gone: %v", err)
	}
}

func TestOriginalNeverReplacesTheSameIndexAsAnImage(t *testing.T) {
	for _, sameCall := range []bool{true, false} {
		path, first := Path{Folder, t.TempDir()}, setWith(t, Options{})
		second := map[bool]*Set{true: first, false: setWith(t, Options{})}[sameCall]
		late := targetIn(t, second, path, "r.test/a")
		tagImage(t, targetIn(t, first, path, "r.test/a"), "")
		must(t, late.Tag(t.Context(), store.Tagging{Role: store.Original, Node: nodeOf(manifestOf())}))
		first.Commit(t.Context())
		second.Commit(t.Context())
		wantListed(t, path, "image r.test/a")
	}
}

func TestCatalogFindsTheOneImageThatANameMeans(t *testing.T) {
	s, path := setWith(t, Options{}), Path{Folder, t.TempDir()}
	a, b := targetIn(t, s, path, "r.test/a"), targetIn(t, s, path, "r.test/b")
	a1, a2, b1 := tagImage(t, a, "1", "a1"), tagImage(t, a, "2", "a2"), tagImage(t, b, "1", "b1")
	must(t, b.Tag(t.Context(), store.Tagging{Tag: store.FallbackTag(b1) + ".sig", Role: store.Attachment, Node: nodeOf(manifestOf())}))
	s.Commit(t.Context())

	catalog := setWith(t, Options{}).Catalog(path)
	for name, want := range map[string]v1.Hash{"r.test/a:1": a1, "2": a2, "r.test/b": b1} {
		if got, err := catalog.Find(t.Context(), nameOf(t, name), v1.Hash{}); err != nil || got.Descriptor.Digest != want {
			t.Errorf("%s: got %v and %v", name, got.Descriptor.Digest, err)
		}
	}
	for name, want := range map[string]error{"": store.ErrAmbiguous, "1": store.ErrAmbiguous, "r.test/a": store.ErrAmbiguous, "3": store.ErrNotFound} {
		if _, err := catalog.Find(t.Context(), nameOf(t, name), v1.Hash{}); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", name, err, want)
		}
	}
	if got, err := catalog.Find(t.Context(), imagename.Name{}, b1); err != nil || got.Name.String() != "r.test/b" {
		t.Errorf("by digest: got %v and %v", got.Name, err)
	}
}
