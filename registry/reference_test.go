package registry

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

var (
	someDigest = v1.Hash{Algorithm: "sha256", Hex: strings.Repeat("ab", 32)}
	atDigest   = "@" + someDigest.String()
)

var referenceForms = map[string]Reference{
	"registry.test/team/pause:3.6":            {host: "registry.test", repository: "team/pause", tag: "3.6"},
	"registry.test/pause" + atDigest:          {host: "registry.test", repository: "pause", digest: someDigest},
	"registry.test:5000/pause:3.6" + atDigest: {host: "registry.test:5000", repository: "pause", tag: "3.6", digest: someDigest},
	"pause":                        {host: "docker.io", repository: "library/pause"},
	"rancher/pause:3.6":            {host: "docker.io", repository: "rancher/pause", tag: "3.6"},
	"index.docker.io/pause":        {host: "docker.io", repository: "library/pause"},
	" docker://rancher/pause\r\n":  {host: "docker.io", repository: "rancher/pause"},
	"DOCKER://Registry.TEST/a:RC1": {host: "registry.test", repository: "a", tag: "RC1"},
	"LOCALHOST/a":                  {host: "localhost", repository: "a"},
	"[::1]:5000/a":                 {host: "[::1]:5000", repository: "a"},
	"docker://oci:5000/a":          {host: "oci:5000", repository: "a"},

	"oci:dir":                                  {kind: inFolder, path: "dir"},
	"OCI:My Images/a@b:3.6":                    {kind: inFolder, path: "My Images/a@b", tag: "3.6"},
	"oci:///srv/dir":                           {kind: inFolder, path: "///srv/dir"},
	"oci:dir" + atDigest:                       {kind: inFolder, path: "dir", digest: someDigest},
	"oci:c:3.6":                                {kind: inFolder, path: "c", tag: "3.6"},
	`oci:C:\mirror`:                            {kind: inFolder, path: `C:\mirror`},
	`oci:C:\mirror:3.6`:                        {kind: inFolder, path: `C:\mirror`, tag: "3.6"},
	`oci:\\?\C:\mirror:3.6`:                    {kind: inFolder, path: `\\?\C:\mirror`, tag: "3.6"},
	`oci:\\server\share:3.6`:                   {kind: inFolder, path: `\\server\share`, tag: "3.6"},
	"oci:dir:localhost:5000/a:1":               {kind: inFolder, path: "dir", host: "localhost:5000", repository: "a", tag: "1"},
	"oci-archive:d:/out.tar:3.6":               {kind: inArchive, path: "d:/out.tar", tag: "3.6"},
	"oci-archive:out.tar:pause:3.6" + atDigest: {kind: inArchive, path: "out.tar", host: "docker.io", repository: "library/pause", tag: "3.6", digest: someDigest},
}

func TestParseReference(t *testing.T) {
	for text, want := range referenceForms {
		if got, err := ParseReference(text); err != nil || got != want {
			t.Errorf("%q: got %#v and %v, want %#v", text, got, err, want)
		}
	}
}

func TestBadReferenceSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "write it like",
		"pause:":                      "write it like",
		"pause 3.6":                   "write it like",
		"registry.test//pause":        "write it like",
		"Rancher/pause":               "lowercase",
		"registry.test/Pause":         "lowercase",
		"my_registry.test/pause":      "not a valid host name",
		"https://registry.test/pause": "leave out the https://",
		"oci://registry.test/pause:1": "leave out the oci://",
		"pause@sha256:abc":            "not an image reference",
		"oci:":                        "oci:PATH",
		"oci-archive::3.6":            "oci-archive:PATH",
		"oci:dir:":                    "oci:PATH",
		"oci:dir:no tag":              "not a tag",
		"oci:dir@sha256:abc":          "hex digits",
	} {
		if got, err := ParseReference(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v and %v, want an error with %q", text, got, err, want)
		}
	}
}

func TestWithTagAndWithDigestReplaceEachOther(t *testing.T) {
	both := ref(t, "registry.test/a:1"+atDigest)
	if got, err := both.WithTag("2"); err != nil || got != ref(t, "registry.test/a:2") {
		t.Errorf("WithTag gave %v and %v", got, err)
	}
	if got := both.WithDigest(someDigest); got != ref(t, "registry.test/a"+atDigest) {
		t.Errorf("WithDigest gave %v", got)
	}
	if got, err := both.WithTag("../2"); err == nil {
		t.Errorf("a path was accepted as a tag: %v", got)
	}
}

func FuzzParseReference(f *testing.F) {
	for text := range referenceForms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := ParseReference(text)
		if err != nil {
			return
		}
		if again, err := ParseReference(first.String()); err != nil || again != first {
			t.Errorf("%q is %#v, but its String %q is %#v and %v", text, first, first, again, err)
		}
	})
}
