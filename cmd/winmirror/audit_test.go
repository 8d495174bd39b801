package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"strings"
	"testing"
)

func TestAuditRefusesWhatItCannotJudge(t *testing.T) {
	inTempDir(t, map[string]string{
		"pod.yaml":   "{kind: Pod, metadata: {name: a}, spec: {containers: [{image: a}]}}\n---\n",
		"linux.json": `{"kind": "Node", "metadata": {"name": "a", "labels": {"kubernetes.io/os": "linux"}}}`,
	})
	t.Setenv("KUBECONFIG", "missing")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for line, want := range map[string]string{
		"audit":                                                      "no cluster is configured",
		"audit --kubeconfig missing":                                 "missing",
		"audit pod.yaml":                                             "no Windows node",
		"audit pod.yaml linux.json":                                  "no Windows node",
		"audit pod.yaml --nodes linux.json":                          "no Windows node",
		"audit pod.yaml --nodes pod.yaml":                            `it holds a "Pod"`,
		"audit gone.yaml --for 22000":                                "gone.yaml",
		"audit - --for 22000":                                        "standard input has no Kubernetes object",
		"audit pod.yaml --for 22000 --pull-secrets":                  "--pull-secrets is for a live cluster",
		"audit - --src-username me --src-password-stdin":             "--src-password-stdin and the argument - each need standard input",
		"audit pod.yaml --for 22000 -n a/b":                          "not the name of a namespace",
		"audit pod.yaml --for 22000 --mirror oci:a":                  "not a mirror for nodes",
		"audit pod.yaml --for 22000 --mirror r.example/v2/win":       "leave out /v2",
		"node-config rke2 --mirror r.example/v2/win docker.io":       "leave out /v2",
		"audit pod.yaml --for 22000 --pause-image oci:a":             "from a registry",
		"audit pod.yaml --for 22000 --format xml":                    "the formats are text, json, junit, sync",
		"audit pod.yaml --for 22000 --isolation hyperv":              "audit does not take --isolation",
		"node-config rke2 --mirror r.example":                        "the registries to mirror",
		"node-config rke2 docker.io":                                 "needs --mirror",
		"node-config docker --mirror r.example docker.io":            "not containerd, rke2 or k3s",
		"node-config rke2 --mirror ftp://r.example a.io":             "not a mirror for nodes",
		"node-config rke2 --mirror r.example docker.io/a":            "not a registry",
		"node-config rke2 --mirror r.example ../a.example":           "not a registry",
		"node-config k3s --mirror r.example a.io --ca-file pod.yaml": "no PEM certificate",
	} {
		wantExit(t, exitUsage, line, want)
	}
}

func certificatePEM(t *testing.T) string {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(nil, template, template, public, private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestNodeConfigPrintsTheFilesAndSaysWhereTheyGo(t *testing.T) {
	inTempDir(t, map[string]string{"ca.pem": certificatePEM(t)})
	for line, want := range map[string][2]string{
		"containerd --mirror http://r.example:5000 Index.Docker.io docker.io": {
			"# docker.io/hosts.toml\n# Pulls from docker.io try the mirror first, and then docker.io.\n" +
				"[host.\"http://r.example:5000\"]\ncapabilities = [\"pull\", \"resolve\"]\n",
			`C:\Program Files\containerd\certs.d\docker.io\hosts.toml`,
		},
		"K3s --mirror https://r.example:8443/a/b/ --ca-file ca.pem a.io:5000": {
			"# registries.yaml\nmirrors:\n  \"a.io:5000\":\n    endpoint: [\"https://r.example:8443/v2/a/b\"]\n" +
				"configs:\n  \"r.example:8443\":\n    tls:\n      ca_file: \"C:/etc/rancher/k3s/mirror-ca.crt\"\n",
			`ca.pem to each Windows node as C:\etc\rancher\k3s\mirror-ca.crt`,
		},
	} {
		if got := winmirror("node-config " + line); got.code != 0 || got.stdout != want[0] || !strings.Contains(got.stderr, want[1]) {
			t.Errorf("%s: got %+v, want %q", line, got, want)
		}
	}
}

func TestNodeConfigReplacesADifferentFileOnlyByForce(t *testing.T) {
	certificate := certificatePEM(t)
	inTempDir(t, map[string]string{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")})) + certificate})
	const line = "node-config containerd --output out --ca-file ca.pem --mirror "
	read := func(path string) string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
	wantExit(t, 0, line+"r.example/one b.io:5000")
	wantExit(t, 0, line+"r.example/one b.io:5000")
	wantExit(t, exitFailed, line+"r.example/two a.io b.io:5000", "--force")
	if read("out/a.io/hosts.toml") != "" || !strings.Contains(read("out/b.io_5000_/hosts.toml"), "/v2/one") || read("out/b.io_5000_/mirror-ca.crt") != certificate {
		t.Error("a refusal wrote a file, or the key was copied")
	}
	wantExit(t, 0, line+"r.example/two a.io b.io:5000 --force")
	if !strings.Contains(read("out/b.io_5000_/hosts.toml"), "/v2/two") {
		t.Error("--force did not replace the file")
	}
}
