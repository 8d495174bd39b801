package manifest_test

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// These tests read the memory statistics of the process, so they are not parallel.

func memoryStats() (stats runtime.MemStats) {
	runtime.GC()
	runtime.GC() // the second empties every sync.Pool
	runtime.ReadMemStats(&stats)
	return stats
}

func (im *image) size() uint64 {
	size := len(im.root)
	for _, raw := range im.content {
		size += len(raw)
	}
	return uint64(size)
}

// heapProbe records the live heap when the config is read, which is after the manifests are parsed.
type heapProbe struct {
	*image
	live uint64
}

func (p *heapProbe) Config(desc v1.Descriptor) ([]byte, error) {
	p.live = memoryStats().HeapAlloc
	return p.image.Config(desc)
}

func manyAnnotations(n int) string {
	pairs := make([]string, n)
	for i := range pairs {
		pairs[i] = fmt.Sprintf(`"%x":""`, i)
	}
	return `,"annotations":{` + strings.Join(pairs, ",") + "}"
}

func withManyLayers(n int) *image {
	im := oci.single(ltsc2022)
	layer := fmt.Sprintf(`{"mediaType":%q,"size":0,"digest":%q,"urls":["https://%s/"]},`, oci.foreign, digestOf(nil), foreignHost)
	im.root = bytes.Replace(im.root, []byte(`"layers":[`), []byte(`"layers":[`+strings.Repeat(layer, n)), 1)
	return im
}

func TestAParsedImageIsNoLargerThanItsJSON_Large(t *testing.T) {
	annotated := ltsc2022
	annotated.inEntry = manyAnnotations(100_000)
	for name, test := range map[string]struct {
		source  *image
		percent uint64
	}{
		"many layers":      {withManyLayers(5000), 25},
		"many annotations": {oci.index(annotated), 125}, // an entry has a copy of its JSON
	} {
		probe, before := &heapProbe{image: test.source}, memoryStats().HeapAlloc
		must(manifest.Inspect(probe))
		if size := test.source.size(); probe.live > before+size*test.percent/100 {
			t.Errorf("%s: %d bytes of input keep %d more in memory", name, size, probe.live-before)
		}
	}
}

func TestContentThatIsListedOftenCostsOnlyOnce_Large(t *testing.T) {
	padding := func(size int) string { return `,"x":"` + strings.Repeat("x", size) + `"` }
	largeEntry, largeConfig := ltsc2022.labelled("ltsc2022"), ltsc2022
	largeEntry.inEntry, largeConfig.inConfig = padding(200_000), padding(1_000_000)
	onArchitectures := func(n int) *image {
		im := oci.single(largeConfig)
		var entries []string
		for i := range n {
			entries = append(entries, im.put(oci.manifest, im.root, fmt.Sprintf(`,"platform":{"os":"windows","architecture":"a%d"}`, i)))
		}
		im.root = oci.listing(entries...)
		return im
	}
	for name, listed := range map[string]func(times int) *image{
		"an index": func(n int) *image { return nestIndexes(oci.index(linux("amd64"), largeEntry), 1, n) },
		"a manifest": func(n int) *image {
			im := withManyLayers(1000)
			im.root = oci.listing(slices.Repeat([]string{im.put(oci.manifest, im.root, "")}, n)...)
			return im
		},
		"a cloned config": onArchitectures,
	} {
		allocated := func(source *image) uint64 {
			before := memoryStats().TotalAlloc
			opts := manifest.Options{Platforms: filters("windows"), CorrectLabels: true, Map: rules("20348=22000"), Force: true}
			if _, _, err := manifest.RewriteSource(source, opts); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			check(t, source, hostOn(22000, "containerd:1.6.8"), platform.Process)
			return memoryStats().TotalAlloc - before
		}
		if few, many := allocated(listed(2)), allocated(listed(12)); many > 2*few {
			t.Errorf("%s: listed twice it allocates %d bytes, and 12 times %d", name, few, many)
		}
	}
}

func TestALongListOfBadDescriptorsIsRefusedAtTheFirst(t *testing.T) {
	source := edited(`"layers":[`, `"layers":[`+strings.Repeat("{},", 300_000))
	before := memoryStats().TotalAlloc
	_, err := manifest.Inspect(source)
	if allocated := memoryStats().TotalAlloc - before; !errors.Is(err, manifest.ErrInvalid) || allocated > 4*source.size() {
		t.Errorf("got %v after allocating %d bytes for %d", err, allocated, source.size())
	}
}
