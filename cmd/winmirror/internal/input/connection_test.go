package input

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"testing"
)

// keyPair is a self-signed certificate followed by its key.
func keyPair(t *testing.T) string {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func TestBothSidesCanTakeTheirCertificatesFromOnePipe(t *testing.T) {
	files := piped(savings(t, keyPair(t))["UTF-16LE"])
	for range 2 {
		c, err := files.Connect(Connection{CAFile: Stdin, CertFile: Stdin, KeyFile: Stdin})
		if err != nil || c.RootCAs == nil || c.Certificate == nil {
			t.Fatalf("got %+v, %v", c, err)
		}
	}
}

func TestUnusableCertificatesAreNamed(t *testing.T) {
	good, bad := saved(t, "good.pem", keyPair(t)), saved(t, "bad.pem", "text")
	for want, c := range map[string]Connection{
		"bad.pem holds no PEM certificate":  {CAFile: bad},
		"needs both cert-file and key-file": {CertFile: good},
		"with key " + bad:                   {CertFile: good, KeyFile: bad},
		"missing.pem":                       {CertFile: good, KeyFile: "missing.pem"},
	} {
		_, err := new(Files).Connect(c)
		wantError(t, err, want)
	}
}
