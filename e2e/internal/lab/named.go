package lab

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/winmirror/winmirror/e2e/internal/sample"
)

// NamedRegistries simulates the registries that the manual names. A program
// reaches them through HTTPS_PROXY, so the manual's commands run unchanged
// and all traffic stays on loopback.
type NamedRegistries struct {
	Hub, MCR, K8s, Mirror *Registry
	CA                    *CA

	byName map[string]*Registry
	proxy  *httptest.Server
}

// StartNamedRegistries starts and seeds the registries. It writes the certificates into dir.
func StartNamedRegistries(dir string) (*NamedRegistries, error) {
	names := []string{"index.docker.io", "mcr.microsoft.com", "registry.k8s.io", "registry.example.com"}
	n := &NamedRegistries{CA: NewCA(dir, names...), byName: map[string]*Registry{}}
	for _, name := range names {
		n.byName[name] = StartInMemory(Options{CA: n.CA})
	}
	n.Hub, n.MCR, n.K8s, n.Mirror = n.byName[names[0]], n.byName[names[1]], n.byName[names[2]], n.byName[names[3]]
	n.proxy = serve(http.HandlerFunc(n.tunnel), nil, false)

	nano2019, nano2022 := nanoserverLayers()
	atMCR := func(layer sample.Blob) sample.Blob {
		return layer.Foreign("https://mcr.microsoft.com/v2/windows/nanoserver/blobs/" + layer.Digest.String())
	}
	errs := []error{
		n.MCR.Seed("windows/nanoserver", "1809", sample.List(sample.Image(sample.Windows(sample.Server2019), nano2019))),
		n.MCR.Seed("windows/nanoserver", "ltsc2022", sample.List(sample.Image(sample.Windows(sample.Server2022), nano2022))),
		n.MCR.Seed("windows/server", "ltsc2022", sample.Base("10.0.20348.2113", sample.Layer("server", 2_000_000))),
		n.Hub.Seed("rancher/pause", "3.6", sample.PauseOn(atMCR(nano2019), atMCR(nano2022), 3000)),
		n.Hub.Seed("rancher/rke2-upgrade", "v1.24.10-rke2r1", sample.List(sample.Small("upgrade", sample.Linux("amd64")))),
		n.SeedPause("3.8", "3.9", "3.10"),
	}
	if err := errors.Join(errs...); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func nanoserverLayers() (server2019, server2022 sample.Blob) {
	return sample.Layer("nanoserver 1809", 1_000_000), sample.Layer("nanoserver ltsc2022", 1_200_000)
}

// SeedPause adds tags of registry.k8s.io/pause.
func (n *NamedRegistries) SeedPause(tags ...string) error {
	nano2019, nano2022 := nanoserverLayers()
	for i, tag := range tags {
		if err := n.K8s.Seed("pause", tag, sample.PauseOn(nano2019, nano2022, int64(4000+i))); err != nil {
			return err
		}
	}
	return nil
}

// Env returns the environment variables that make winmirror use these registries.
func (n *NamedRegistries) Env() []string {
	return []string{"HTTPS_PROXY=" + n.proxy.URL, "HTTP_PROXY=" + n.proxy.URL, "NO_PROXY=", "no_proxy=", "WINMIRROR_CA_FILE=" + n.CA.File}
}

// WriteKubectl puts into dir a kubectl that prints the sample cluster.
func WriteKubectl(dir string) error {
	script := "#!/bin/sh\n[ \"$1\" = get ] || { echo 'this simulated kubectl can only get nodes' >&2; exit 1; }\ncat <<'EOF'\n" + sample.NodesJSON(sample.Cluster...) + "EOF\n"
	return os.WriteFile(filepath.Join(dir, "kubectl"), []byte(script), 0o700) //nolint:gosec // the script must be executable
}

// Close stops everything.
func (n *NamedRegistries) Close() {
	n.proxy.Close()
	for _, registry := range n.byName {
		registry.Close()
	}
}

// tunnel handles CONNECT for the simulated host names, and refuses all others.
func (n *NamedRegistries) tunnel(w http.ResponseWriter, r *http.Request) {
	registry := n.byName[strings.TrimSuffix(r.Host, ":443")]
	if r.Method != http.MethodConnect || registry == nil {
		http.Error(w, "not a simulated registry", http.StatusForbidden)
		return
	}
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", registry.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
