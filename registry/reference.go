package registry

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// A storeKind is the prefix of a reference, such as "oci:".
type storeKind string

const (
	inRegistry      storeKind = ""
	inFolder                  = storeKind(layout.Folder)
	inArchive                 = storeKind(layout.Archive)
	inDockerArchive           = storeKind(layout.DockerArchive)
)

// catalogKinds are the prefixes that a path follows. For each, [opener.catalog] opens a [store.Catalog].
var catalogKinds = []storeKind{inFolder, inArchive, inDockerArchive}

// Reference names an image, or the place for one: in a registry, an OCI layout
// or an archive. References can be compared with ==.
type Reference struct {
	kind storeKind
	path string // of a layout or archive
	// A layout or archive has a host and repository where the image is named in full.
	host, repository, tag string
	digest                v1.Hash
}

// ParseReference reads one of these:
//
//	[docker://][REGISTRY/]REPOSITORY[:TAG][@DIGEST]
//	oci:DIR[:NAME][@DIGEST]
//	oci-archive:FILE[:NAME][@DIGEST]
//	docker-archive:FILE[:NAME][@DIGEST]
//
// Without a registry it is Docker Hub. NAME is a tag, or an image's full name
// as a sync records it. DIR and FILE may start with a drive letter and
// contain no other colon. A FILE that ends in .gz, .tgz, .zst or .tzst is compressed.
func ParseReference(s string) (Reference, error) {
	ref, err := parseReference(strings.TrimSpace(s))
	if err != nil {
		return Reference{}, fmt.Errorf("%q is not an image reference: %w", s, err)
	}
	return ref, nil
}

// The prefixes of skopeo and regctl would otherwise be read as a repository on Docker Hub.
var (
	otherToolPrefix = regexp.MustCompile(`(?i)^(docker-daemon|containers-storage|dir|ocidir):`)
	archiveFile     = regexp.MustCompile(`(?i)^[^:]*\.(tar|gz|tgz|zst|tzst)(:|@|$)`)
	portAndPath     = regexp.MustCompile(`^\d+/`)
)

func parseReference(s string) (Reference, error) {
	for _, kind := range catalogKinds {
		// The first release read docker-archive:5000/app as an image at a host of that name.
		if rest, ok := cutPrefixFold(s, string(kind)); ok && (kind != inDockerArchive || !isPortAndRepository(rest)) {
			return parseLocal(kind, rest)
		}
	}
	if prefix := otherToolPrefix.FindString(s); prefix != "" && !portAndPath.MatchString(s[len(prefix):]) {
		return Reference{}, fmt.Errorf("%s is another tool's prefix; in winmirror a folder is %sDIR, and a tar is %sFILE or %sFILE", prefix, inFolder, inArchive, inDockerArchive)
	}
	s, _ = cutPrefixFold(s, "docker://")
	if scheme, _, ok := strings.Cut(s, "://"); ok {
		return Reference{}, fmt.Errorf("leave out the %s://", scheme)
	}
	name, digest, err := imagename.Parse(s)
	return Reference{digest: digest}.withName(name), err
}

func isPortAndRepository(s string) bool {
	return portAndPath.MatchString(s) && !archiveFile.MatchString(s)
}

func cutPrefixFold(s, prefix string) (string, bool) {
	if len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix) {
		return s[len(prefix):], true
	}
	return s, false
}

// withName returns r with the parts of name.
func (r Reference) withName(name imagename.Name) Reference {
	r.host, r.repository, r.tag = name.Host, name.Repository, name.Tag
	return r
}

var localSyntax = regexp.MustCompile(`^((?:(?:\\\\\?\\)?[A-Za-z]:[\\/])?[^:]*?)(?::([^@]+))?(?:@(sha\d+:\w*))?$`)

func parseLocal(kind storeKind, s string) (Reference, error) {
	// Helm and Flux write a registry in this way. As a path it would be a new folder in the root.
	if rest, ok := strings.CutPrefix(s, "//"); ok && !strings.HasPrefix(rest, "/") {
		return Reference{}, fmt.Errorf("leave out the %s// for a registry, or the // for a path", kind)
	}
	match := localSyntax.FindStringSubmatch(s)
	if match == nil || match[1] == "" {
		return Reference{}, fmt.Errorf("write it like %sPATH or %[1]sPATH:TAG", kind)
	}
	if path := match[1]; path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
		return Reference{}, fmt.Errorf("no shell expands ~ after %s, so write $HOME, or ./~ for a folder of that name", kind)
	}
	name, digest, err := imagename.ParseInLayout(match[2])
	if err == nil && match[3] != "" {
		digest, err = v1.NewHash(match[3])
	}
	return Reference{kind: kind, path: match[1], digest: digest}.withName(name), err
}

// String returns the reference in full, in a form that [ParseReference] reads.
func (r Reference) String() string {
	name := r.name().String()
	if r.Local() && name != "" {
		name = ":" + name
	}
	if r.hasDigest() {
		name += "@" + r.digest.String()
	}
	if !r.Local() && slices.ContainsFunc(catalogKinds, func(kind storeKind) bool { return strings.HasPrefix(name, string(kind)) }) {
		return "docker://" + name // a host called oci, with a port
	}
	return string(r.kind) + r.path + name
}

// MarshalText returns what String does. The zero Reference is the empty text.
func (r Reference) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (r *Reference) UnmarshalText(text []byte) (err error) {
	*r = Reference{}
	if len(text) > 0 {
		*r, err = ParseReference(string(text))
	}
	return err
}

func (r Reference) name() imagename.Name {
	return imagename.Name{Host: r.host, Repository: r.repository, Tag: r.tag}
}

func (r Reference) location() store.Location {
	return store.Location{Host: r.host, Repository: r.repository}
}

// Local reports whether r is in a layout or archive.
func (r Reference) Local() bool { return r.kind != inRegistry }

// Path returns the folder of a layout or the file of an archive, and "" for a registry.
func (r Reference) Path() string { return r.path }

// Registry returns the registry's HOST[:PORT], and "" for a layout or archive.
func (r Reference) Registry() string {
	if r.Local() {
		return ""
	}
	return r.host
}

// Repository returns the path within the registry, such as "library/pause". In a
// layout or archive it is "" unless the image is named in full.
func (r Reference) Repository() string { return r.repository }

// Tag returns the tag, or "" if r has none.
func (r Reference) Tag() string { return r.tag }

// Digest returns the digest, or the zero Hash if r has none.
func (r Reference) Digest() v1.Hash { return r.digest }

func (r Reference) hasDigest() bool { return r.digest != v1.Hash{} }

// WithPath returns r for a layout or archive at another path. Unlike a path that
// is parsed, this one may contain a colon. A reference to a registry is returned as it is.
func (r Reference) WithPath(path string) Reference {
	if r.Local() {
		r.path = path
	}
	return r
}

// Mirror returns the registry, layout or archive that r is in.
func (r Reference) Mirror() Mirror {
	return Mirror{Reference{kind: r.kind, path: r.path, host: r.Registry()}}
}

// WithTag returns r with this tag and no digest.
func (r Reference) WithTag(tag string) (Reference, error) {
	if !imagename.IsTag(tag) {
		return Reference{}, fmt.Errorf("%q is not a tag", tag)
	}
	r.tag, r.digest = tag, v1.Hash{}
	return r, nil
}

// WithDigest returns r with this digest and no tag.
func (r Reference) WithDigest(digest v1.Hash) Reference {
	r.tag, r.digest = "", digest
	return r
}

// Pinned returns r with this digest, beside its tag if it has one.
func (r Reference) Pinned(digest v1.Hash) Reference {
	r.digest = digest
	return r
}

// tagOrDigest returns the digest if r has one, else the tag.
func (r Reference) tagOrDigest() string {
	if r.hasDigest() {
		return r.digest.String()
	}
	return r.tag
}

// withDefaultTag gives "latest" to a source in a registry that names no image.
func (r Reference) withDefaultTag() Reference {
	if !r.Local() && !r.hasDigest() {
		r.tag = cmp.Or(r.tag, imagename.DefaultTag)
	}
	return r
}

// withTagOf gives a target that names no image the tag of its source.
func (r Reference) withTagOf(source Reference) Reference {
	if !r.hasDigest() {
		r.tag = cmp.Or(r.tag, source.tag)
	}
	return r
}
