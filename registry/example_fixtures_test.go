package registry_test

import (
	"io"
	"log"
	"net/http/httptest"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	inmemory "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/winmirror/winmirror/registry"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startRegistry serves pause:3.6, 3.9 and 3.10 on loopback, for Server 2019 and 2022.
func startRegistry() (host string, stop func()) {
	server := httptest.NewServer(inmemory.New(inmemory.Logger(log.New(io.Discard, "", 0))))
	host = server.Listener.Addr().String()
	var index v1.ImageIndex = empty.Index
	for _, version := range []string{"10.0.17763.2114", "10.0.20348.169"} {
		config := &v1.ConfigFile{OS: "windows", Architecture: "amd64", OSVersion: version, RootFS: v1.RootFS{Type: "layers"}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: must(mutate.ConfigFile(empty.Image, config)), Descriptor: v1.Descriptor{Platform: config.Platform()},
		})
	}
	for _, tag := range []string{"3.6", "3.9", "3.10"} {
		if err := remote.WriteIndex(must(name.NewTag(host+"/pause:"+tag)), index); err != nil {
			panic(err)
		}
	}
	return host, server.Close
}

// inTempDir lets an example write to relative paths.
func inTempDir() (leave func()) {
	before, dir := must(os.Getwd()), must(os.MkdirTemp("", "example"))
	if err := os.Chdir(dir); err != nil {
		panic(err)
	}
	return func() {
		_ = os.Chdir(before)
		_ = os.RemoveAll(dir)
	}
}

func parse(reference string) registry.Reference { return must(registry.ParseReference(reference)) }
