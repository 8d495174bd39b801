package layout

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout/docker"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile/tartest"
	"github.com/winmirror/winmirror/registry/internal/ociindex"
	"github.com/winmirror/winmirror/registry/internal/store"
)

func archiveListing(t *testing.T, entries ...v1.Descriptor) Path {
	return Path{Archive, tartest.File(t, tartest.Archive(t, map[string]string{"index.json": jsonOf(t, v1.IndexManifest{SchemaVersion: 2, Manifests: entries})}))}
}

func haulerEntry(content, kind string, more ...string) v1.Descriptor {
	desc := named("a:1", content)
	desc.Annotations["kind"], desc.Annotations[ociindex.ImageName] = "dev.hauler/"+kind, "r.test/a:1"
	for i := 0; i < len(more); i += 2 {
		desc.Annotations[more[i]] = more[i+1]
	}
	return desc
}

func TestHaulerAttachmentsGetTheTagOfTheirSubject(t *testing.T) {
	tag := func(subject string) string { return "attachment r.test/a:" + store.FallbackTag(digestOf(subject)) }
	wantListed(t, archiveListing(t,
		haulerEntry("1", "atts"), haulerEntry("image", "image"), haulerEntry("2", "sboms/"+digestOf("child").Hex),
		haulerEntry("3", "sigs/short", "hauler.dev/subject-digest", digestOf("other").String()), haulerEntry("4", "sigs/short"), haulerEntry("5", "referrers/x"),
	), tag("image")+".att", "image r.test/a:1", tag("child")+".sbom", tag("other")+".sig", "attachment ", "attachment ")
}

func TestHaulerSignatureDoesNotFollowTheNameToANewImage(t *testing.T) {
	s, path := setWith(t, Options{}), archiveListing(t, haulerEntry("signature", "sigs"), haulerEntry("old", "image"))
	target := targetIn(t, s, path, "r.test/a")
	tagImage(t, target, "1", "new")
	s.Commit(t.Context())
	must(t, target.CommitError())
	wantListed(t, path, "attachment ", "image r.test/a:1")
}

func TestAddingToAnArchiveHidesTheNamesOfItsAttachments(t *testing.T) {
	signature := named("r.test/a:"+store.FallbackTag(digestOf("image"))+".sig", "signature")
	signature.Annotations[store.RoleAnnotation] = string(store.Attachment)
	s, path := setWith(t, Options{}), archiveListing(t, signature)
	tagImage(t, targetIn(t, s, path, "r.test/b"), "1")
	s.Commit(t.Context())
	if names := strings.Count(string(contentOf(t, path.Name)), `"`+ociindex.RefName); names != 1 {
		t.Errorf("%d entries have an ordinary name", names)
	}
	wantListed(t, path, "attachment "+signature.Annotations[ociindex.RefName], "image r.test/b:1")
}

func TestOnlyUnnamedImagesOfDifferentPlatformsAreJoined(t *testing.T) {
	entry := func(content, os, version string) v1.Descriptor {
		return v1.Descriptor{MediaType: types.OCIManifestSchema1, Digest: digestOf(content), Platform: &v1.Platform{OS: os, Architecture: "amd64", OSVersion: version}}
	}
	old, current, bare := entry("a", "windows", "10.0.17763.1"), entry("b", "windows", "10.0.20348.1"), v1.Descriptor{MediaType: types.OCIManifestSchema1, Digest: digestOf("c")}
	attestation := func(content string) v1.Descriptor {
		return v1.Descriptor{MediaType: types.OCIManifestSchema1, Digest: digestOf(content), Platform: &v1.Platform{OS: "unknown", Architecture: "unknown"}}
	}
	for name, c := range map[string]struct {
		entries []v1.Descriptor
		want    int
	}{
		"two builds":           {[]v1.Descriptor{old, current}, 1},
		"with attestations":    {[]v1.Descriptor{old, current, attestation("c"), attestation("d")}, 1},
		"beside a named image": {[]v1.Descriptor{old, named("tag", "c"), current}, 2},
		"one platform twice":   {[]v1.Descriptor{old, current, entry("c", "windows", "10.0.20348.1")}, 3},
		"without a platform":   {[]v1.Descriptor{old, bare}, 2},
	} {
		if got := listed(t, archiveListing(t, c.entries...)); len(got) != c.want {
			t.Errorf("%s: got %q, want %d images", name, got, c.want)
		}
	}
}

// FuzzIndexJSON reads an index.json, and a manifest that it may list, in every way that a layout can.
func FuzzIndexJSON(f *testing.F) {
	child := fmt.Sprintf(`{"mediaType":%q,"digest":"%s","platform":{"os":"windows","os.version":"10.0.20348.1"}}`, types.OCIManifestSchema1, digestOf("blob"))
	f.Add(`{"schemaVersion":2,"manifests":[`+child+","+strings.Replace(child, "windows", "linux", 1)+`]}`, manifestOf("layer"))
	f.Add(jsonOf(f, v1.IndexManifest{SchemaVersion: 2, Manifests: []v1.Descriptor{haulerEntry("blob", "image"), haulerEntry("s", "sigs")}}), `{"manifests":[`+child+`]}`)
	f.Add(fmt.Sprintf(`{"schemaVersion":2,"annotations":{%q:%q}}`, leftOutAnnotation, `{"version":1,"layers":[{"from":"a","repositories":["b"]}]}`), "")
	f.Fuzz(func(t *testing.T, index, content string) {
		files := tarfile.Members{"index.json": tarfile.InMemory([]byte(index)), layoutfs.BlobName(digestOf("blob")): tarfile.InMemory([]byte(content))}
		l, err := open(&archive{Listing: tarfile.Listing{Members: files}})
		if err != nil {
			if !errors.Is(err, ociindex.ErrInvalid) && !errors.Is(err, manifest.ErrInvalid) && !strings.Contains(err.Error(), "use a newer one") {
				t.Errorf("got %v, which has no cause", err)
			}
			return
		}
		c := setWith(t, Options{}).Catalog(Path{Archive, "fuzz.tar"})
		c.opening.Do(func() { c.layout = l })
		must(t, c.listEntries())
		must(t, newEarlierLayers(nil).addLayout(t.Context(), c, "next.tar"))
		for _, entry := range c.entries {
			if partial := c.Source(imagename.Name{}).(*Store).Partial(t.Context(), entry.Descriptor.Digest); partial != nil && len(partial.Children) == 0 {
				t.Error("a part of an index has no child")
			}
		}

		// Packing changes no name or role.
		_, err = dockerListOf(c.view(), l.index.Entries(), func(_ store.Entry, children []docker.Candidate) docker.Candidate {
			return docker.DefaultChild(children)
		})
		must(t, err)
		lists, err := newLists(l.index)
		must(t, err)
		again, _, err := readIndex(lists)
		must(t, err)
		for i, desc := range again.Entries() {
			if got, want := entryOf(desc), entryOf(l.Entries()[i]); got.Name != want.Name || got.Role != want.Role {
				t.Errorf("%+v became %+v", want, got)
			}
		}
	})
}
