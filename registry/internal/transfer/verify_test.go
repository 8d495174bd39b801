package transfer

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/internal/store/storetest"
)

func TestVerifyNamesEachMissingOrDamagedPart(t *testing.T) {
	child := storetest.Image("base", "layer")
	image := storetest.Index(storetest.Image("base"), storetest.Index(child))
	layer, config := storetest.Digest("layer"), child.Blobs[0].Digest
	for name, c := range map[string]struct {
		digest  v1.Hash
		content []byte
		hashing Hashing
		want    []Fault
	}{
		"complete":                {want: nil},
		"missing layer":           {digest: layer, want: []Fault{{layer, PartLayer, Missing}}},
		"missing config":          {digest: config, want: []Fault{{config, PartConfig, Missing}}},
		"missing child":           {digest: child.Descriptor.Digest, want: []Fault{{child.Descriptor.Digest, PartManifest, Missing}}},
		"missing root":            {digest: image.Descriptor.Digest, want: []Fault{{image.Descriptor.Digest, PartManifest, Missing}}},
		"damaged child":           {digest: child.Descriptor.Digest, content: []byte("{}"), want: []Fault{{child.Descriptor.Digest, PartManifest, Damaged}}},
		"short layer":             {digest: layer, content: []byte("lay"), want: []Fault{{layer, PartLayer, Damaged}}},
		"wrong bytes, by size":    {digest: layer, content: []byte("LAYER"), hashing: HashCheap},
		"wrong bytes, by hashing": {digest: layer, content: []byte("LAYER"), hashing: HashAll, want: []Fault{{layer, PartLayer, Damaged}}},
	} {
		f := newFixture(t)
		app := f.to.Repository("app")
		app.Seed("", image)
		app.Set(c.digest, c.content)
		report, err := f.client.NewSession("", c.hashing).Verify(t.Context(), app, image.Descriptor.Digest)
		if err != nil || !slices.Equal(report.Faults, c.want) || (c.want == nil && (report.Manifests != 4 || report.Blobs != 4)) {
			t.Errorf("%s: got %+v and %v, want %v", name, report, err, c.want)
		}
	}
}

func TestVerifyNeverTakesARefusalForAnAnswer(t *testing.T) {
	for name, c := range map[string]struct{ stat, open, want error }{
		"only HEAD is refused":        {stat: store.ErrLookupRefused},
		"only HEAD says not found":    {stat: store.ErrNotFound},
		"HEAD and GET are refused":    {store.ErrLookupRefused, store.ErrLookupRefused, store.ErrLookupRefused},
		"the registry does not reply": {stat: io.ErrUnexpectedEOF, want: io.ErrUnexpectedEOF},
	} {
		f := newFixture(t)
		image := f.to.Repository("app").Seed("", storetest.Image("layer"))
		f.to.Before = func(_ context.Context, call string) error {
			method, _, _ := strings.Cut(call, " ")
			return map[string]error{"Stat": c.stat, "OpenBlob": c.open}[method]
		}
		if report, err := f.session().Verify(t.Context(), f.to.Repository("app"), image.Descriptor.Digest); !errors.Is(err, c.want) || report.Faults != nil {
			t.Errorf("%s: got %+v and %v, want no fault and %v", name, report, err, c.want)
		}
	}
}

func TestVerifyCountsForeignLayersAndDoesNotLookForThem(t *testing.T) {
	f, image := newFixture(t), storetest.Image("foreign")
	app := f.to.Repository("app")
	app.Seed("", image)
	app.Set(storetest.Digest("foreign"), nil)
	raw := strings.Replace(string(image.Raw), `vnd.oci.image.layer.v1.tar+gzip"`, `vnd.oci.image.layer.nondistributable.v1.tar+gzip","urls":["https://example.test/a"]`, 1)
	app.Set(storetest.Digest(raw), []byte(raw))
	if report, err := f.session().Verify(t.Context(), app, storetest.Digest(raw)); err != nil || len(report.Foreign) != 1 || report.Blobs != 1 || report.Faults != nil {
		t.Errorf("got %+v and %v", report, err)
	}
}
