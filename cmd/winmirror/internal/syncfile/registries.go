package syncfile

import (
	"os"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/yamlfile"
	"github.com/winmirror/winmirror/registry"
)

func (r *reader) readRegistries(node *yaml.Node) error {
	pairs, err := r.Pairs(node, "registries")
	if err != nil {
		return err
	}
	for _, p := range pairs {
		host, err := registry.ParseMirror(p.Name)
		if err != nil || host.Local() || strings.Contains(p.Name, "/") {
			return r.At(p.Key).Errorf("%q is not a registry: write HOST or HOST:PORT", p.Key.Value)
		}
		if _, repeated := r.out.Registries[host.Registry()]; repeated {
			return r.At(p.Key).Errorf("%s is listed twice", host.Registry())
		}
		if r.out.Registries[host.Registry()], err = r.readConnection(p); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readConnection(p yamlfile.Pair) (Registry, error) {
	var c input.Connection
	var variable string
	flag := func(name string, into *bool) func(*yaml.Node) error {
		return r.Text(name, func(value string) (err error) { *into, err = input.ParseBool(value); return err })
	}
	file := func(name string, into *string) func(*yaml.Node) error {
		return r.Text(name, func(value string) error { *into = r.path(value); return nil })
	}
	err := r.Read(p.Value, "a registry", yamlfile.Fields{
		"plain-http":   flag("plain-http", &c.PlainHTTP),
		"insecure":     flag("insecure", &c.Insecure),
		"ca-file":      file("ca-file", &c.CAFile),
		"cert-file":    file("cert-file", &c.CertFile),
		"key-file":     file("key-file", &c.KeyFile),
		"username":     r.Text("username", func(value string) error { c.Username = value; return nil }),
		"password-env": r.Text("password-env", func(name string) error { variable = name; return nil }),
	})
	if err != nil {
		return nil, err
	}
	at := r.At(p.Key)
	if (c.Username == "") != (variable == "") {
		return nil, at.Errorf("%s needs both username and password-env, or neither", p.Name)
	}
	return func(withLogin bool) (registry.Connection, error) {
		c := c
		if withLogin {
			c.Password = os.Getenv(variable)
		} else {
			c.Username = ""
		}
		if c.Username != "" && c.Password == "" {
			return registry.Connection{}, at.Errorf("password-env: the environment variable %s is not set", variable)
		}
		connection, err := r.files.Connect(c)
		if err != nil {
			return connection, at.Errorf("%w", err)
		}
		return connection, nil
	}, nil
}
