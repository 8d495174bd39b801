package layout

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout/docker"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile/tartest"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// configOf describes an image whose uncompressed layers are these. more has further fields.
func configOf(more string, layers ...string) string {
	var diffIDs []string
	for _, layer := range layers {
		diffIDs = append(diffIDs, `"`+digestOf(layer).String()+`"`)
	}
	return `{` + more + `"rootfs":{"type":"layers","diff_ids":[` + strings.Join(diffIDs, ",") + `]}}`
}

func jsonOf[T any](t testing.TB, value T) string {
	raw, err := json.Marshal(value)
	must(t, err)
	return string(raw)
}

// savedImage returns the files of an old Docker archive that has the image app:1.
func savedImage(t testing.TB, layerFile, stored string, source *v1.Descriptor) map[string]string {
	config := configOf("", "layer")
	image := docker.Image{Config: digestOf(config).Hex + ".json", RepoTags: []string{"app:1"}, Layers: []string{layerFile}}
	if source != nil {
		image.LayerSources = map[v1.Hash]v1.Descriptor{digestOf("layer"): *source}
	}
	files := map[string]string{docker.ListFile: jsonOf(t, []docker.Image{image}), image.Config: config, "repositories": "{}"}
	if stored != "" {
		files[layerFile] = stored
	}
	return files
}

func dockerCatalog(t *testing.T, files map[string]string, links ...*tar.Header) *Catalog {
	return setWith(t, Options{}).Catalog(Path{DockerArchive, tartest.File(t, tartest.Archive(t, files, links...))})
}

// manifestIn returns the manifest of an image, and the store that has it.
func manifestIn(t *testing.T, c *Catalog, name string) (m v1.Manifest, in *Store) {
	t.Helper()
	entry, err := c.Find(t.Context(), nameOf(t, name), v1.Hash{})
	must(t, err)
	raw, err := store.ReadManifest(t.Context(), c.Source(entry.Name), entry.Descriptor.Digest)
	must(t, err)
	must(t, json.Unmarshal(raw, &m))
	return m, c.Source(entry.Name).(*Store)
}

func TestLayersOfADockerArchiveKeepTheirBytes(t *testing.T) {
	gz, zst := string(compressed(t, tarfile.Gzip, []byte("layer"))), string(compressed(t, tarfile.Zstd, []byte("layer")))
	foreign := &v1.Descriptor{MediaType: types.DockerForeignLayer, Digest: digestOf(gz), Size: int64(len(gz)), URLs: []string{"https://layers.test/x"}}
	for name, c := range map[string]struct {
		file, stored string
		source       *v1.Descriptor
		want         types.MediaType
	}{
		"docker save":                   {digestOf("id").Hex + "/layer.tar", "layer", nil, types.DockerUncompressedLayer},
		"crane":                         {digestOf(gz).Hex + ".tar.gz", gz, nil, types.DockerLayer},
		"compressed under any name":     {"./layers/1", gz, nil, types.DockerLayer},
		"compressed under its diff ID":  {digestOf("layer").Hex + ".tar", gz, nil, types.DockerLayer},
		"zstd":                          {"1.tar.zst", zst, nil, types.OCILayerZStd},
		"foreign, unpacked by Docker":   {"id/layer.tar", "layer", foreign, types.DockerUncompressedLayer},
		"foreign, with its URL's bytes": {digestOf(gz).Hex + ".tar.gz", gz, foreign, types.DockerForeignLayer},
	} {
		t.Run(name, func(t *testing.T) {
			m, in := manifestIn(t, dockerCatalog(t, savedImage(t, c.file, c.stored, c.source)), "docker.io/library/app:1")
			size, err := in.Stat(t.Context(), store.Blob, digestOf(c.stored))
			if layer := m.Layers[0]; err != nil || layer.Digest != digestOf(c.stored) || layer.Size != size || layer.MediaType != c.want {
				t.Errorf("got %+v and %v", layer, err)
			}
			if isOCI := m.MediaType == types.OCIManifestSchema1 && m.Config.MediaType == types.OCIConfigJSON; isOCI != (c.stored == zst) {
				t.Errorf("the manifest is a %s", m.MediaType)
			}
		})
	}
	if m, _ := manifestIn(t, dockerCatalog(t, savedImage(t, "absent", "", foreign)), ""); m.Layers[0].Digest != foreign.Digest || m.Layers[0].URLs == nil {
		t.Errorf("an absent foreign layer is %+v", m.Layers[0])
	}
}

// An image from Docker's format has no digest but this one, so the bytes must not change between releases.
func TestManifestOfADockerArchiveIsStable(t *testing.T) {
	entry, err := dockerCatalog(t, savedImage(t, "id/layer.tar", "layer", nil)).Find(t.Context(), imagename.Name{}, v1.Hash{})
	config := configOf("", "layer")
	want := fmt.Sprintf(`{"schemaVersion":2,"mediaType":"application/vnd.docker.distribution.manifest.v2+json",`+
		`"config":{"mediaType":"application/vnd.docker.container.image.v1+json","size":%d,"digest":"%s"},`+
		`"layers":[{"mediaType":"application/vnd.docker.image.rootfs.diff.tar","size":5,"digest":"%s"}]}`, len(config), digestOf(config), digestOf("layer"))
	if err != nil || entry.Descriptor.Digest != digestOf(want) {
		t.Errorf("got %v and %v", entry.Descriptor.Digest, err)
	}
}

func TestDamageInADockerArchiveGivesNoNewDigest(t *testing.T) {
	gz := string(compressed(t, tarfile.Gzip, []byte("layer")))
	for file, whole := range map[string]string{"id/layer.tar": "layer", digestOf(gz).Hex + ".tar.gz": gz} {
		if m, _ := manifestIn(t, dockerCatalog(t, savedImage(t, file, whole[:len(whole)-1]+"X", nil)), ""); m.Layers[0].Digest != digestOf(whole) {
			t.Errorf("%s has the digest of its damaged bytes", file)
		}
	}
	config := savedImage(t, "layer", "layer", nil)
	config[digestOf(configOf("", "layer")).Hex+".json"] += " "
	for name, files := range map[string]map[string]string{"config": config, "layer": savedImage(t, "layer", string(compressed(t, tarfile.Gzip, []byte("other"))), nil)} {
		if _, err := dockerCatalog(t, files).Entries(t.Context()); !errors.Is(err, blob.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDockerArchiveWithSeveralNamesNoNameAndALinkedLayer(t *testing.T) {
	first, second := configOf("", "layer"), configOf(`"os":"linux",`, "layer")
	c := dockerCatalog(t, map[string]string{"a.json": first, "b.json": second, "a/layer.tar": "layer", docker.ListFile: jsonOf(t, []docker.Image{
		{Config: "a.json", RepoTags: []string{"app:1", "r.test/team/app:2"}, Layers: []string{"a/layer.tar"}},
		{Config: "b.json", Layers: []string{"b/layer.tar"}},
	})}, &tar.Header{Typeflag: tar.TypeSymlink, Name: "b/layer.tar", Linkname: "../a/layer.tar"})
	wantListed(t, c.Path, "image docker.io/library/app:1", "image r.test/team/app:2", "image ")
}

func TestMalformedDockerArchivesAreRefused(t *testing.T) {
	for list, want := range map[string]error{
		`{"name":"a browser extension"}`:                       tarfile.ErrNotArchive,
		`[{"Config":"absent"}]`:                                manifest.ErrInvalid,
		`[{"Config":"c","Layers":["a","b"]}]`:                  manifest.ErrInvalid,
		`[{"Config":"c","Layers":["a"],"RepoTags":["A B:1"]}]`: manifest.ErrInvalid,
	} {
		if _, err := dockerCatalog(t, map[string]string{docker.ListFile: list, "c": configOf("", "layer")}).Entries(t.Context()); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", list, err, want)
		}
	}
}

func TestNewDockerArchiveIsReadByItsIndexUnlessThatIsWrong(t *testing.T) {
	config := configOf("", "a", "b")
	withLayers := func(layers ...string) string {
		return fmt.Sprintf(`{"config":{"digest":"%s"},%s`, digestOf(config), manifestOf(layers...)[1:])
	}
	for name, c := range map[string]struct {
		listed string
		kept   bool
	}{"right": {withLayers("a", "b"), true}, "reordered": {withLayers("b", "a"), false}, "without layers": {withLayers(), false}, "unlisted": {"", false}} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{
				"index.json":    strings.Replace(indexOf("1", c.listed), `"1"`, `"1","io.containerd.image.name":"docker.io/library/app:1"`, 1),
				docker.ListFile: jsonOf(t, []docker.Image{{Config: layoutfs.BlobName(digestOf(config)), RepoTags: []string{"app:1"}, Layers: []string{layoutfs.BlobName(digestOf("a")), layoutfs.BlobName(digestOf("b"))}}}),
			}
			if c.listed == "" {
				files["index.json"] = `{"schemaVersion":2,"manifests":null}`
			}
			for _, content := range []string{config, "a", "b", c.listed} {
				files[layoutfs.BlobName(digestOf(content))] = content
			}
			m, _ := manifestIn(t, dockerCatalog(t, files), "")
			if len(m.Layers) != 2 || m.Layers[0].Digest != digestOf("a") || (m.MediaType == "") != c.kept {
				t.Errorf("got %+v", m)
			}
		})
	}
}

func TestDockerListNamesOneChild(t *testing.T) {
	const (
		amd64, arm64 = `"os":"linux","architecture":"amd64",`, `"os":"linux","architecture":"arm64",`
		old, current = `"os":"windows","architecture":"amd64","os.version":"10.0.17763.9",`, `"os":"windows","architecture":"amd64","os.version":"10.0.20348.1",`
		clone        = `"os":"windows","architecture":"amd64","os.version":"10.0.22000.0","config":{"Labels":{"winmirror.original-os-version":"10.0.20348.1"}},`
		absent       = `"os":"windows","architecture":"amd64","os.version":"10.0.26100.1",`
	)
	for want, children := range map[string][]string{current: {amd64, old, clone, current, absent}, amd64: {arm64, amd64}, arm64: {arm64}, clone: {old, clone}} {
		files, index := tarfile.Members{}, v1.IndexManifest{SchemaVersion: 2}
		add := func(mediaType types.MediaType, content string) v1.Descriptor {
			files[layoutfs.BlobName(digestOf(content))] = tarfile.InMemory([]byte(content))
			return v1.Descriptor{MediaType: mediaType, Digest: digestOf(content), Size: int64(len(content))}
		}
		for _, child := range children {
			index.Manifests = append(index.Manifests, add(types.OCIManifestSchema1, jsonOf(t, v1.Manifest{
				SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
				Config: add(types.OCIConfigJSON, configOf(child, child)), Layers: []v1.Descriptor{add(types.OCILayer, child)},
			})))
		}
		delete(files, layoutfs.BlobName(digestOf(absent)))
		root, chart := add(types.OCIImageIndex, jsonOf(t, index)), add(types.OCIManifestSchema1, manifestOf())
		var entries []v1.Descriptor
		for _, name := range []string{"docker.io/library/a:1", "r.test/b:2", "tag", "r.test/b@" + root.Digest.String()} {
			root.Annotations = named(name, "").Annotations
			entries = append(entries, root)
		}
		got, err := dockerListOf(view{Reader: files}, append(entries, chart), func(_ store.Entry, children []docker.Candidate) docker.Candidate {
			return docker.DefaultChild(children)
		})
		wantList := jsonOf(t, []docker.Image{{Config: layoutfs.BlobName(digestOf(configOf(want, want))), RepoTags: []string{"a:1", "r.test/b:2"}, Layers: []string{layoutfs.BlobName(digestOf(want))}}})
		if err != nil || string(got) != wantList {
			t.Errorf("got %s and %v, want the child %s", got, err, want)
		}
	}
}

func TestOneFileUnderBothPrefixesIsOneDockerArchive(t *testing.T) {
	s, file := setWith(t, Options{}), tartest.File(t, nil)
	s.OpenForWriting(t.Context(), []Path{{Archive, file}, {DockerArchive, file}})
	tagImage(t, targetIn(t, s, Path{Archive, file}, "r.test/a"), "1")
	if s.Commit(t.Context()); !strings.Contains(string(contentOf(t, file)), docker.ListFile) {
		t.Error("it has no manifest.json")
	}
}

func FuzzDockerArchive(f *testing.F) {
	gz := string(compressed(f, tarfile.Gzip, []byte("layer")))
	f.Add(`[{"Config":"config","RepoTags":["app:1"],"Layers":["layer"]}]`, configOf("", "layer"), gz, "")
	f.Add(`[{"Config":"config","Layers":["x"],"LayerSources":{"`+digestOf("layer").String()+`":{"urls":["u"]}}}]`, configOf("", "layer"), "layer", indexOf("app:1", "{}"))
	f.Fuzz(func(t *testing.T, list, config, layer, index string) {
		from := tarfile.Members{docker.ListFile: tarfile.InMemory([]byte(list)), "config": tarfile.InMemory([]byte(config)), "layer": tarfile.InMemory([]byte(layer))}
		if index != "" {
			from["index.json"] = tarfile.InMemory([]byte(index))
		}
		converted, err := dockerAsLayout(t.Context(), from)
		if err != nil {
			return
		}
		listed, _, err := readIndex(converted)
		must(t, err)
		for _, entry := range listed.Entries() {
			raw, err := layoutfs.ReadFile(converted, layoutfs.BlobName(entry.Digest), maxIndex)
			if index == "" && (err != nil || !blob.Matches(entry.Digest, raw) || json.Unmarshal(raw, new(v1.Manifest)) != nil) {
				t.Errorf("%s is listed, but is %q (%v)", entry.Digest, raw, err)
			}
		}
		for name := range converted {
			if slices.Contains(strings.Split(name, "/"), "..") {
				t.Errorf("%q lies outside the archive", name)
			}
		}
	})
}
