package manifest_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// failsEverywhere expects the same error from each function that reads an image.
func failsEverywhere(t *testing.T, source *image, want error) {
	t.Helper()
	_, _, rewriting := manifest.RewriteSource(source, mapping("20348=22000"))
	_, checking := manifest.Check(source, hosts("22000"), platform.Process)
	_, inspecting := manifest.Inspect(source)
	for name, err := range map[string]error{"RewriteSource": rewriting, "Check": checking, "Inspect": inspecting} {
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func withRoot(raw string) *image { return &image{root: []byte(raw)} }

// edited returns a single Windows manifest with one replacement made in it.
func edited(old, with string) *image {
	im := docker.single(ltsc2022)
	im.root = bytes.Replace(im.root, []byte(old), []byte(with), 1)
	return im
}

// nestIndexes lists its root width times in an index, and that in another, levels times over.
func nestIndexes(im *image, levels, width int) *image {
	for range levels {
		im.root = oci.listing(slices.Repeat([]string{im.put(oci.list, im.root, "")}, width)...)
	}
	return im
}

func TestAManifestMayHave4MiB_Large(t *testing.T) {
	t.Parallel()
	source := docker.index(ltsc2022)
	source.root = append(source.root, bytes.Repeat([]byte(" "), manifest.MaxManifestSize-len(source.root))...)
	rewrite(t, source, manifest.Options{})
	source.root = append(source.root, ' ')
	failsEverywhere(t, source, manifest.ErrTooLarge)
}

func TestOversizedContentIsRefusedUnread(t *testing.T) {
	absent := func(mediaType types.MediaType, size int) string {
		return fmt.Sprintf(`{"mediaType":%q,"size":%d,"digest":%q}`, mediaType, size, digestOf(nil))
	}
	failsEverywhere(t, &image{root: oci.listing(absent(oci.manifest, 4<<20+1))}, manifest.ErrTooLarge)
	failsEverywhere(t, withRoot(`{"schemaVersion":2,"config":`+absent(oci.config, 16<<20+1)+`}`), manifest.ErrTooLarge)
}

func TestClonesMayNotExceedTheManifestLimit_Large(t *testing.T) {
	t.Parallel()
	source := oci.index(ltsc2022)
	padding := strings.Repeat("x", manifest.MaxManifestSize-len(source.root)-len(`"x":"",`))
	source.root = append([]byte(`{"x":"`+padding+`",`), source.root[1:]...)
	if _, _, err := mirror(source, mapping("20348=22000")); !errors.Is(err, manifest.ErrTooLarge) || !strings.Contains(err.Error(), "rewritten") {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func TestAnImageMayHave10000Manifests_Large(t *testing.T) {
	t.Parallel()
	// 99 indexes of 100 entries each make 9,999.
	holding := func(more ...child) *image {
		im := nestIndexes(oci.index(slices.Repeat([]child{linux("amd64")}, 100)...), 1, 99)
		im.root = oci.listing(append(im.rawEntries(), im.add(oci, more...)...)...)
		return im
	}
	rewrite(t, holding(ltsc2022), manifest.Options{})
	failsEverywhere(t, holding(ltsc2019, ltsc2022), manifest.ErrTooLarge)
	failsEverywhere(t, &image{root: oci.listing(slices.Repeat([]string{"{}"}, 10_001)...)}, manifest.ErrTooLarge)

	if _, _, err := mirror(holding(ltsc2022), mapping("20348=22000")); !errors.Is(err, manifest.ErrTooLarge) {
		t.Errorf("a result that could not be read again: got %v, want ErrTooLarge", err)
	}
}

func TestIndexesMayNest8Deep(t *testing.T) {
	_, plan := rewrite(t, nestIndexes(oci.index(ltsc2022), 7, 1), mapping("20348=22000"))
	hasClones(t, plan, "amd64 10.0.20348.169>10.0.22000.0")
	failsEverywhere(t, nestIndexes(oci.index(ltsc2022), 8, 1), manifest.ErrTooLarge)
}

func TestAFewIndexesThatMultiplyAreTooLarge(t *testing.T) {
	t.Parallel()
	failsEverywhere(t, nestIndexes(oci.index(ltsc2022), 7, 50), manifest.ErrTooLarge)
}

func TestSchema1IsNamed(t *testing.T) {
	const old = `{"schemaVersion":1,"name":"pause","fsLayers":[]}`
	failsEverywhere(t, withRoot(old), manifest.ErrSchema1)
	for _, listedAs := range []types.MediaType{types.DockerManifestSchema1Signed, docker.manifest} {
		source := newImage()
		source.root = docker.listing(source.put(listedAs, []byte(old), ""))
		failsEverywhere(t, source, manifest.ErrSchema1)
	}
}

func TestCorruptContentIsInvalid(t *testing.T) {
	altered := func(alter func(*image)) *image {
		im := docker.index(ltsc2022)
		alter(im)
		return im
	}
	badConfig := ltsc2022
	badConfig.inConfig = `,`
	for name, source := range map[string]*image{
		"empty":                  withRoot(""),
		"a web page":             withRoot("<html>"),
		"null":                   withRoot("null"),
		"schema 3":               withRoot(`{"schemaVersion":3,"manifests":[]}`),
		"an entry of no digest":  withRoot(`{"schemaVersion":2,"manifests":[{"size":1}]}`),
		"a malformed digest":     withRoot(`{"schemaVersion":2,"manifests":[{"size":1,"digest":"sha256:../x"}]}`),
		"a negative size":        edited(`"size":`, `"size":-`),
		"a config of wrong size": edited(`"size":`, `"size":1`),
		"both image and index":   edited(`"layers"`, `"manifests":[],"layers"`),
		"a config of bad JSON":   docker.index(badConfig),
		"truncated":              altered(func(im *image) { im.root = im.root[:len(im.root)/2] }),
		"a swapped child": altered(func(im *image) {
			im.content[im.entries()[0].Digest] = docker.single(windows("10.0.20348.170")).root
		}),
		"a swapped config": altered(func(im *image) {
			im.content[im.at(0).parsed().Config.Digest] = docker.single(windows("10.0.20348.170")).rawConfig()
		}),
		"an image listed as an index": altered(func(im *image) {
			im.root = docker.listing(im.put(docker.list, im.at(0).root, ""))
		}),
	} {
		t.Run(name, func(t *testing.T) { failsEverywhere(t, source, manifest.ErrInvalid) })
	}
}

// Each digest is read once, and which descriptor causes the read is a race.
func TestEveryDescriptorOfADigestIsVerified(t *testing.T) {
	good := docker.single(ltsc2022).root
	for name, second := range map[string]func(*image) string{
		"size": func(im *image) string {
			return strings.Replace(im.put(docker.manifest, good, ""), `"size":`, `"size":1`, 1)
		},
		"kind":        func(im *image) string { return im.put(docker.list, good, "") },
		"config size": func(im *image) string { return im.put(docker.manifest, edited(`"size":`, `"size":1`).root, "") },
	} {
		t.Run(name, func(t *testing.T) {
			im := docker.single(ltsc2022)
			first := im.put(docker.manifest, good, "")
			for _, entries := range [][]string{{first, second(im)}, {second(im), first}} {
				im.root = docker.listing(entries...)
				failsEverywhere(t, im, manifest.ErrInvalid)
			}
		})
	}
}

func TestAKeyThatAppearsTwiceIsNotEdited(t *testing.T) {
	twice := ltsc2022
	twice.inPlatform = `,"OS.Version":"10.0.20348.1"`
	if _, _, err := mirror(oci.index(twice), mapping("20348=22000")); !errors.Is(err, manifest.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}

func TestANilImageIsAnError(t *testing.T) {
	if _, err := manifest.Inspect(manifest.NewSource(nil)); err == nil {
		t.Error("a nil image was listed")
	}
}
