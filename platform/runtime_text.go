package platform

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// MarshalText writes the runtime with its whole range of releases, as
// [DescribeRuntimes] does: "containerd 1.6.8", "containerd 1.6.23-1.6.x",
// "containerd 2.3.5+" or "docker". The zero Runtime is the empty text.
func (r Runtime) MarshalText() ([]byte, error) {
	if r == (Runtime{}) {
		return []byte{}, nil
	}
	return []byte(r.describe()), nil
}

var rangeSyntax = regexp.MustCompile(`^([a-z-]+) (\d{1,6}\.\d{1,6}\.\d{1,6})(?:(\+)|-(\d{1,6}\.x|\d{1,6}\.\d{1,6}\.x|\d{1,6}\.\d{1,6}\.\d{1,6}))?$`)

// UnmarshalText reads what [Runtime.MarshalText] writes, or what
// [ParseRuntimes] reads. All the releases in the text must follow one rule.
func (r *Runtime) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*r = Runtime{}
		return nil
	}
	parse := ParseRuntimes
	if rangeSyntax.Match(text) {
		parse = parseRange
	}
	found, err := parse(string(text))
	if err != nil {
		return err
	}
	if len(found) != 1 {
		return fmt.Errorf("%q is not one range of releases that pick in the same way", text)
	}
	*r = found[0]
	return nil
}

// parseRange reads a text that matches rangeSyntax.
func parseRange(s string) ([]Runtime, error) {
	match := rangeSyntax.FindStringSubmatch(s)
	name, first, plus, last := match[1], match[2], match[3], match[4]
	from, until := releaseRange(strings.Split(first, "."))
	if plus != "" {
		until = unbounded
	} else if last != "" {
		_, until = releaseRange(strings.Split(strings.TrimSuffix(last, ".x"), "."))
	}
	return runtimesIn(s, name, from, until)
}

// releaseRange returns the releases that a whole or partial version covers.
// Each part is a number or empty.
func releaseRange(parts []string) (from, until runtimeVersion) {
	until = unbounded
	for i, part := range parts {
		if part != "" {
			from[i], _ = strconv.Atoi(part)
			until = from
			until[i]++
		}
	}
	return from, until
}
