package registry

import "testing"

func TestMirrorReadsBackFromItsString(t *testing.T) {
	for text, want := range map[string]string{
		"registry.test":                    "registry.test",
		"docker://Registry.TEST:5000/a/b/": "registry.test:5000/a/b",
		"localhost/win11":                  "localhost/win11",
		"docker.io/team":                   "docker.io/team",
		"registry.test/win/{registry}/":    "registry.test/win/{registry}",
		"oci:dir":                          "oci:dir",
		"oci:C:/":                          "oci:C:/",
		`oci-archive:C:\out.tar`:           `oci-archive:C:\out.tar`,
	} {
		if m := mirrorAt(t, text); m.String() != want || mirrorAt(t, want) != m {
			t.Errorf("%q: got %q, want %q", text, m, want)
		}
	}
}

func TestInvalidMirrorsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "team", "team/win11", "https://registry.test", "oci://registry.test/a", "registry.test/a:1", "registry.test/a" + atDigest,
		"registry.test/Win11", "oci:", "oci:dir:3.6", "oci-archive:out.tar" + atDigest,
		"{registry}", "{registry}.test/win", "registry.test/{Registry}", "registry.test/{host}", "oci:dir/{registry}",
	} {
		if m, err := ParseMirror(text); err == nil {
			t.Errorf("%q passed as %q", text, m)
		}
	}
}

func TestMirrorTarget(t *testing.T) {
	for _, tt := range []struct{ mirror, source, want string }{
		{"mirror.test/win11", "registry.k8s.io/pause:3.9", "mirror.test/win11/pause:3.9"},
		{"mirror.test", "pause", "mirror.test/library/pause:latest"},
		{"docker.io/team", "registry.k8s.io/pause:3.9", "docker.io/team/pause:3.9"},
		{"mirror.test", "rancher/pause:3.6" + atDigest, "mirror.test/rancher/pause:3.6"},
		{"mirror.test", "rancher/pause" + atDigest, "mirror.test/rancher/pause"},
		{"mirror.test/win/{registry}", "pause", "mirror.test/win/docker.io/library/pause:latest"},
		{"mirror.test/win/{registry}", "Registry.TEST:5000/shop:1", "mirror.test/win/registry.test_5000/shop:1"},
		{"mirror.test/{registry}-win", "[fd00::]:5000/shop:1", "mirror.test/fd00-0000-0000-0000-0000-0000-0000-0000_5000-win/shop:1"},
		{"mirror.test/{registry}", "oci-archive:in.tar:quay.io/team/shop:1", "mirror.test/quay.io/team/shop:1"},
		{"oci:dir", "rancher/pause:3.6", "oci:dir:docker.io/rancher/pause:3.6"},
		{"mirror.test", "oci-archive:in.tar:rancher/pause:3.6", "mirror.test/rancher/pause:3.6"},
	} {
		if got, err := mirrorAt(t, tt.mirror).Target(ref(t, tt.source)); err != nil || got != ref(t, tt.want) {
			t.Errorf("%s in %s: got %v and %v, want %s", tt.source, tt.mirror, got, err, tt.want)
		}
	}
	if got, err := mirrorAt(t, "mirror.test").Target(ref(t, "oci:dir:3.6")); err == nil {
		t.Errorf("an image without a repository goes to %v", got)
	}
}

func TestAMirrorIsEitherARegistryOrALayout(t *testing.T) {
	remote, local := mirrorAt(t, "registry.test:5000/team"), mirrorAt(t, "oci-archive:out.tar")
	if remote.Registry() != "registry.test:5000" || remote.Local() {
		t.Errorf("%s: got the registry %q", remote, remote.Registry())
	}
	if local.Registry() != "" || !local.Local() {
		t.Errorf("%s: got the registry %q", local, local.Registry())
	}
}

func TestAReferenceKnowsThePlaceThatItIsIn(t *testing.T) {
	for image, want := range map[string]string{
		"registry.test:5000/team/a:1":             "registry.test:5000",
		"oci-archive:a.tar":                       "oci-archive:b.tar",
		"oci:a:registry.test/team/a:1" + atDigest: "oci:b.tar",
	} {
		if got := ref(t, image).WithPath("b.tar").Mirror(); got != mirrorAt(t, want) {
			t.Errorf("%s: got %s, want %s", image, got, want)
		}
	}
}
