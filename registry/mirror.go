package registry

import (
	"fmt"
	"net/netip"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/imagename"
)

// Mirror is a place for many images: a registry with an optional prefix, a
// layout or an archive.
type Mirror struct{ base Reference }

// registryPlaceholder stands for the source's registry in the prefix of a mirror.
const registryPlaceholder = "{registry}"

// ParseMirror reads REGISTRY[/PREFIX], oci:DIR, oci-archive:FILE or docker-archive:FILE.
//
// PREFIX may contain {registry}, as in registry.example.com/win/{registry}. Each
// source registry then has a path of its own, so that their images cannot replace each other.
func ParseMirror(s string) (Mirror, error) {
	text := strings.TrimSpace(s)
	if ref, err := parseReference(text); err == nil && ref.Local() {
		if strings.Contains(text, registryPlaceholder) {
			return Mirror{}, fmt.Errorf("%q: leave out %s, because a layout or archive records the registry of each image", s, registryPlaceholder)
		}
		if ref.name() != (imagename.Name{}) || ref.hasDigest() {
			return Mirror{}, fmt.Errorf("%q names one image: leave out what follows the path", s)
		}
		return Mirror{ref}, nil
	}
	// With two more elements any mirror parses as a repository, and Docker Hub adds no "library/".
	const suffix = "a/b"
	text, _ = cutPrefixFold(strings.TrimRight(text, "/"), "docker://")
	host, prefix, _ := strings.Cut(text, "/")
	example := strings.ReplaceAll(text, registryPlaceholder, "docker.io")
	ref, err := parseReference(example + "/" + suffix)
	if err != nil || ref.Local() || !imagename.IsHost(host) || strings.Contains(host, registryPlaceholder) {
		return Mirror{}, fmt.Errorf("%q is not a mirror: write REGISTRY[/PREFIX] in lower case with no scheme or tag (registry.example.com/win/{registry}), oci:DIR, oci-archive:FILE or docker-archive:FILE", s)
	}
	ref.repository = prefix
	return Mirror{ref}, nil
}

// PerRegistry reports whether the mirror's prefix contains {registry}.
func (m Mirror) PerRegistry() bool { return strings.Contains(m.base.repository, registryPlaceholder) }

// For returns the part of the mirror that holds the images of one source
// registry, which is HOST[:PORT]. A mirror without {registry} is returned as it is.
func (m Mirror) For(registry string) Mirror {
	m.base.repository = strings.ReplaceAll(m.base.repository, registryPlaceholder, pathOfRegistry(registry))
	return m
}

// pathOfRegistry spells HOST[:PORT] with the characters that a repository's name may have.
func pathOfRegistry(registry string) string {
	if bracketed, isIPv6 := strings.CutPrefix(registry, "["); isIPv6 {
		host, port, _ := strings.Cut(bracketed, "]")
		// The short form of an address may begin or end with a separator, and a name may not.
		if address, err := netip.ParseAddr(host); err == nil {
			registry = strings.ReplaceAll(address.StringExpanded(), ":", "-") + port
		}
	}
	return strings.ToLower(strings.ReplaceAll(registry, ":", "_"))
}

// Local reports whether the mirror is a layout or archive.
func (m Mirror) Local() bool { return m.base.Local() }

// Registry returns the registry's HOST[:PORT], and "" for a layout or archive.
func (m Mirror) Registry() string { return m.base.Registry() }

// String returns the mirror in a form that [ParseMirror] reads.
func (m Mirror) String() string {
	if m.Local() {
		return m.base.String()
	}
	return path.Join(m.base.host, m.base.repository)
}

// MarshalText returns what String does. The zero Mirror is the empty text.
func (m Mirror) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (m *Mirror) UnmarshalText(text []byte) (err error) {
	*m = Mirror{}
	if len(text) > 0 {
		*m, err = ParseMirror(string(text))
	}
	return err
}

// Target returns where an image goes. In a registry that is the prefix plus
// the source's repository path, as containerd mirrors expect. A layout or
// archive records the source's full name.
func (m Mirror) Target(source Reference) (Reference, error) {
	if source.repository == "" {
		return Reference{}, fmt.Errorf("%s has no repository name to mirror it under", source)
	}
	target := m.For(source.host).base
	if m.Local() {
		target.host, target.repository = source.host, source.repository
	} else {
		target.repository = path.Join(target.repository, source.repository)
	}
	target.tag, target.digest = source.withDefaultTag().tag, v1.Hash{}
	return target, nil
}
