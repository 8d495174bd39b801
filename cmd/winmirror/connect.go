package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/registry"
)

// connection reads the flags of one side. images are all that the side will reach.
func (s *session) connection(side string, images []registry.Reference) (registry.Connection, error) {
	var hosts []string
	for _, image := range images {
		if host := image.Registry(); host != "" {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	hosts = slices.Compact(hosts)

	on := func(name string) bool {
		// IsSet would count an empty variable, which is how CI leaves one unset.
		if s.Count(side+name) > 0 || os.Getenv(envVar(side+name)) != "" {
			return s.Bool(side + name)
		}
		return s.Bool(name)
	}
	file := func(name string) string { return cmp.Or(s.String(side+name), s.String(name)) }
	c := input.Connection{
		PlainHTTP: on("plain-http"), Insecure: on("insecure"),
		CAFile: file("ca-file"), CertFile: file("cert-file"), KeyFile: file("key-file"),
	}
	if len(hosts) > 0 {
		var err error
		if c.Username, c.Password, err = s.login(side, hosts); err != nil {
			return registry.Connection{}, err
		}
	}
	return s.files.Connect(c)
}

func (s *session) login(side string, hosts []string) (username, password string, err error) {
	variable, fromStdin := envVar(side+"password"), s.Bool(side+"password-stdin")
	username, password = s.String(side+"username"), os.Getenv(variable)
	switch {
	case username == "" && password == "" && !fromStdin:
		return "", "", nil
	case username == "":
		return "", "", fmt.Errorf("a password from --%spassword-stdin or $%s needs --%[1]susername", side, variable)
	case len(hosts) > 1:
		return "", "", fmt.Errorf("--%susername would send one password to more than one registry (%s): use 'docker login', or 'registries' in a sync file",
			side, strings.Join(hosts, ", "))
	case fromStdin:
		text, err := s.files.Read(input.Stdin)
		if err != nil {
			return "", "", err
		}
		password = strings.TrimRight(string(text), "\r\n")
	}
	if password == "" {
		return "", "", fmt.Errorf("--%susername needs a password, from --%[1]spassword-stdin or $%s", side, variable)
	}
	return username, password, nil
}

// checkStdin refuses, before any of them waits for it, two flags that want standard input.
func (s *session) checkStdin() error {
	var wanting []string
	for _, name := range []string{sourceSide + "password-stdin", targetSide + "password-stdin"} {
		if s.Bool(name) {
			wanting = append(wanting, "--"+name)
		}
	}
	for _, name := range []string{"nodes", "images", "file"} {
		if slices.Contains(repeated(s.Context, name), input.Stdin) || (name == "file" && s.String(name) == input.Stdin) {
			wanting = append(wanting, "--"+name)
		}
	}
	if len(wanting) > 1 {
		return fmt.Errorf("%s each want standard input, and only one can have it; a password can come from $%s or $%s",
			strings.Join(wanting, " and "), envVar(sourceSide+"password"), envVar(targetSide+"password"))
	}
	return nil
}

// sourceFlags repeats the connection flags of the source, for a suggested command.
func (s *session) sourceFlags() []string {
	names := []string{sourceSide + "username", sourceSide + "password-stdin"}
	for _, option := range connectionOptions {
		names = append(names, option.name, sourceSide+option.name)
	}
	var words []string
	for _, name := range names {
		hasValue := takesValue(findFlag(s.Command.Flags, name))
		switch fromEnvironment := os.Getenv(envVar(name)); { // which that command will have too
		case hasValue && s.String(name) != fromEnvironment:
			words = append(words, "--"+name, s.String(name))
		case !hasValue && s.Bool(name) && fromEnvironment == "":
			words = append(words, "--"+name)
		}
	}
	return words
}
