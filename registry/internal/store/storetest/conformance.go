package storetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// Conformance checks what every [store.Target] must do. open returns an empty store.
func Conformance(t *testing.T, open func(*testing.T) store.Target) {
	for name, test := range map[string]func(*testing.T, store.Target){
		"missing content is not found":         missingContentIsNotFound,
		"a blob is read from any offset":       blobIsReadFromAnyOffset,
		"a blob can be put twice at once":      blobCanBePutTwiceAtOnce,
		"a blob with wrong bytes is absent":    blobWithWrongBytesIsAbsent,
		"a wrong size is corrupt":              wrongSizeIsCorrupt,
		"a manifest keeps its bytes":           manifestKeepsItsBytes,
		"a tag moves, and no other does":       tagMoves,
		"an image needs no tag":                imageNeedsNoTag,
		"an update decides about the tag":      updateDecidesAboutTheTag,
		"it keeps images whole, if it says so": keepsImagesWholeIfItSaysSo,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, call string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", call, err, want)
	}
}

// wantCurrent takes the zero digest for a name that is absent.
func wantCurrent(t *testing.T, in store.Reader, tagOrDigest string, want v1.Hash) {
	t.Helper()
	if got, err := store.Current(t.Context(), in, tagOrDigest); err != nil || got != want {
		t.Errorf("%s: got %v and %v, want %v", tagOrDigest, got, err, want)
	}
}

// putParts stores all that node needs, but not node itself.
func putParts(t *testing.T, to store.Writer, node *manifest.Node) *manifest.Node {
	t.Helper()
	for _, desc := range node.Blobs {
		desc.Data = []byte(desc.Annotations[contentAnnotation])
		must(t, store.PutBytes(t.Context(), to, desc))
	}
	for _, child := range node.Children {
		must(t, to.PutManifest(t.Context(), putParts(t, to, child)))
	}
	return node
}

func putImage(t *testing.T, to store.Target, tag string, node *manifest.Node) v1.Hash {
	t.Helper()
	must(t, to.Tag(t.Context(), store.Tagging{Tag: tag, Role: store.Image, Node: putParts(t, to, node)}))
	return node.Descriptor.Digest
}

func missingContentIsNotFound(t *testing.T, s store.Target) {
	ctx, absent := t.Context(), Digest("absent")
	check := func() {
		for _, name := range []string{"absent", absent.String()} {
			_, err := s.Resolve(ctx, name)
			wantError(t, "Resolve", err, store.ErrNotFound)
		}
		for _, kind := range []store.Kind{store.Blob, store.Manifest} {
			_, err := s.Stat(ctx, kind, absent)
			wantError(t, "Stat", err, store.ErrNotFound)
		}
		_, err := s.ReadManifest(ctx, absent)
		wantError(t, "ReadManifest", err, store.ErrNotFound)
		_, err = s.OpenBlob(ctx, v1.Descriptor{Digest: absent, Size: 6}, 0)
		wantError(t, "OpenBlob", err, store.ErrNotFound)
	}
	check()
	// A registry answers differently once the repository exists.
	putImage(t, s, "other", Image("layer"))
	check()
}

func blobIsReadFromAnyOffset(t *testing.T, s store.Target) {
	for _, content := range []string{"", "layer"} {
		desc := store.Describe([]byte(content))
		must(t, store.PutBytes(t.Context(), s, desc))
		if size, err := s.Stat(t.Context(), store.Blob, desc.Digest); err != nil || (size != desc.Size && size != store.UnknownSize) {
			t.Errorf("%q: got the size %d and %v", content, size, err)
		}
		for offset := range max(desc.Size, 1) {
			body, err := s.OpenBlob(t.Context(), desc, offset)
			must(t, err)
			got, err := io.ReadAll(body)
			if err := errors.Join(err, body.Close()); err != nil || string(got) != content[offset:] {
				t.Errorf("%q from %d: got %q and %v", content, offset, got, err)
			}
		}
	}
}

func blobCanBePutTwiceAtOnce(t *testing.T, s store.Target) {
	desc := store.Describe([]byte("layer"))
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() { wantError(t, "PutBlob", store.PutBytes(t.Context(), s, desc), nil) })
	}
	both.Wait()
	_, err := s.Stat(t.Context(), store.Blob, desc.Digest)
	must(t, err)
}

func blobWithWrongBytesIsAbsent(t *testing.T, s store.Target) {
	desc := store.Describe([]byte("right"))
	desc.Data = []byte("wrong")
	err := store.PutBytes(t.Context(), s, desc)
	wantError(t, "PutBlob", err, blob.ErrCorrupt)
	if !store.IsFromSource(err) {
		t.Errorf("%v does not blame the source", err)
	}
	_, err = s.Stat(t.Context(), store.Blob, desc.Digest)
	wantError(t, "Stat", err, store.ErrNotFound)
}

func wrongSizeIsCorrupt(t *testing.T, s store.Target) {
	desc := store.Describe([]byte("layer"))
	must(t, store.PutBytes(t.Context(), s, desc))
	desc.Size--
	_, err := s.OpenBlob(t.Context(), desc, 0)
	wantError(t, "OpenBlob", err, blob.ErrCorrupt)
}

func manifestKeepsItsBytes(t *testing.T, s store.Target) {
	index := Index(Image("a"), Image("b"))
	putImage(t, s, "tag", index)
	for _, node := range append([]*manifest.Node{index}, index.Children...) {
		digest := node.Descriptor.Digest
		if got, err := s.ReadManifest(t.Context(), digest); err != nil || !bytes.Equal(got, node.Raw) {
			t.Errorf("got %s and %v, want %s", got, err, node.Raw)
		}
		_, err := s.Stat(t.Context(), store.Manifest, digest)
		must(t, err)
	}
}

func keepsImagesWholeIfItSaysSo(t *testing.T, s store.Target) {
	if !s.Traits().KeepsImagesWhole {
		return
	}
	if err := s.PutManifest(t.Context(), Index(Image("absent"))); err == nil {
		t.Error("the store took an index whose child it lacks")
	}
}

func tagMoves(t *testing.T, s store.Target) {
	first := putImage(t, s, "moving", Image("first"))
	wantCurrent(t, s, "moving", first)
	putImage(t, s, "staying", Image("first"))
	second := putImage(t, s, "moving", Image("second"))
	wantCurrent(t, s, "moving", second)
	wantCurrent(t, s, "staying", first)
}

func imageNeedsNoTag(t *testing.T, s store.Target) {
	digest := putImage(t, s, "", Image("layer"))
	wantCurrent(t, s, digest.String(), digest)
	wantCurrent(t, s, "latest", v1.Hash{})
}

func updateDecidesAboutTheTag(t *testing.T, s store.Target) {
	first, second := putParts(t, s, Image("first")), putParts(t, s, Image("second"))
	update := func(expected v1.Hash, result *manifest.Node, failure error) {
		t.Helper()
		tagging := store.Tagging{Tag: "tag", Role: store.Image, Node: second}
		tagging.Update = func(_ context.Context, current v1.Hash) (*manifest.Node, error) {
			if current != expected {
				t.Errorf("the update was given %v, want %v", current, expected)
			}
			return result, failure
		}
		wantError(t, "Tag", s.Tag(t.Context(), tagging), failure)
		wantCurrent(t, s, "tag", first.Descriptor.Digest)
	}
	update(v1.Hash{}, first, nil)
	update(first.Descriptor.Digest, nil, nil)
	update(first.Descriptor.Digest, nil, store.ErrTagExists)
}
