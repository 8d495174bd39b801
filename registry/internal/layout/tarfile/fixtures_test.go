package tarfile

import (
	"bytes"
	"io"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tarFilesFor(t *testing.T) *Opener {
	tarFiles := &Opener{}
	t.Cleanup(tarFiles.Close)
	return tarFiles
}

func compressed(t testing.TB, c *Compression, content []byte) []byte {
	var out bytes.Buffer
	must(t, c.Compress(&out, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}))
	return out.Bytes()
}
