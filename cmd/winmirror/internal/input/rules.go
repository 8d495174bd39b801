package input

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/registry"
)

// Kind is the shape of a rule key's value.
type Kind int

// The kinds.
const (
	Switch Kind = iota
	Word
	List
)

// RuleKey is one option of the rewrite. It is both a flag and a key of the sync file.
type RuleKey struct {
	Name  string
	Kind  Kind
	Usage string // with the value's placeholder in backticks
	// ForCheck marks the keys that describe hosts, which check takes too.
	ForCheck bool

	apply func(*settings, string) error
}

// Check returns an error for a value that the key does not take.
func (k RuleKey) Check(value string) error { return k.apply(&settings{}, value) }

type settings struct {
	manifest.Options
	referrers   bool
	overwrite   bool
	skipForeign bool
	runtimes    []platform.Runtime
	nodeFiles   []string
	upgrades    []platform.Upgrade
}

// OverwriteKey is the one rule key that is about the target, so only the commands that write have its flag.
const OverwriteKey = "overwrite"

// RuleKeys lists every rule key, in the order of the help.
var RuleKeys = []RuleKey{
	{"for", List, "the Windows `HOSTS` that must run the image: builds, names such as ltsc2022 and win11, or 'this' for the Windows machine that runs the command", true,
		commaSeparated(parseHosts, func(s *settings) *[]platform.Host { return &s.Hosts })},
	{"nodes", List, "the Windows nodes in `FILE`, from 'kubectl get nodes -o json' or '-o yaml'; - is stdin", true,
		func(s *settings, path string) error {
			if path == "" {
				return errors.New("the file name is empty")
			}
			s.nodeFiles = append(s.nodeFiles, path)
			return nil
		}},
	{"upgrade", List, "also the nodes as they will be after an upgrade to `BUILD|RUNTIME`: win11-25h2, containerd:2.2", true,
		commaSeparated(func(text string) ([]platform.Upgrade, error) {
			upgrade, err := platform.ParseUpgrade(text)
			return []platform.Upgrade{upgrade}, err
		}, func(s *settings) *[]platform.Upgrade { return &s.upgrades })},
	{"runtime", List, "the runtime of the --for hosts, as `NAME[:VERSION]`: containerd:1.6.8, docker, docker-containerd:29 (default: all); with only --nodes, it acts as --upgrade", true,
		commaSeparated(platform.ParseRuntimes, func(s *settings) *[]platform.Runtime { return &s.runtimes })},
	{"isolation", Word, "the `MODE` that hosts run the image in: process (default), hyperv or hostprocess", true,
		func(s *settings, value string) (err error) {
			s.Isolation, err = platform.ParseIsolation(value)
			return err
		}},
	{"map", List, "clone by hand: `FROM=TO[,TO...]`, such as 20348=22000; TO may be 'any' under hostprocess", false,
		func(s *settings, value string) error {
			rules, err := manifest.ParseRules(value)
			s.Map = append(s.Map, rules...)
			return err
		}},
	{"platform", List, "only this `PLATFORM`: windows, linux/arm64, windows/amd64:10.0.20348", true,
		commaSeparated(func(text string) ([]platform.Filter, error) {
			filter, err := platform.ParseFilter(text)
			return []platform.Filter{filter}, err
		}, func(s *settings) *[]platform.Filter { return &s.Platforms })},
	{"foreign-layers", Word, "`WHAT` to do with layers at outside URLs: keep the URLs (default), embed the layers, or skip, which keeps the URLs and leaves the layers out of a layout or archive", false,
		func(s *settings, value string) error {
			word := strings.ToLower(strings.TrimSpace(value))
			if !slices.Contains([]string{"keep", "embed", "skip"}, word) {
				return fmt.Errorf("%q is not keep, embed or skip", value)
			}
			s.EmbedForeignLayers, s.skipForeign = word == "embed", word == "skip"
			return nil
		}},
	{"fill-os-version", Switch, "copy os.version from the config to the Windows entries that lack it, where an architecture has several", false,
		boolean(func(s *settings) *bool { return &s.FillOSVersion })},
	{"correct-labels", Switch, "give Windows entries their child's real os.version where the label is missing, is not a version, or names a build on which the child cannot start", false,
		boolean(func(s *settings) *bool { return &s.CorrectLabels })},
	{"index-only", Switch, "make clones reuse the original child's digest", false,
		boolean(func(s *settings) *bool { return &s.IndexOnly })},
	{"referrers", Switch, "also copy the signatures, SBOMs and attestations of unchanged digests", false,
		boolean(func(s *settings) *bool { return &s.referrers })},
	{"allow-unmatched", Switch, "continue, with a warning, where a rule or a host finds no suitable child", false,
		boolean(func(s *settings) *bool { return &s.AllowUnmatched })},
	{"force", Switch, "write an unsafe relabel, or an image that cannot be unpacked, with a warning", false,
		boolean(func(s *settings) *bool { return &s.Force })},
	{OverwriteKey, Switch, "let a write take away what the target has: clones, corrected labels, embedded layers, an SBOM, or an image that is not a source of the index", false,
		boolean(func(s *settings) *bool { return &s.overwrite })},
}

func commaSeparated[T any](parse func(string) ([]T, error), field func(*settings) *[]T) func(*settings, string) error {
	return func(s *settings, value string) error {
		for text := range strings.SplitSeq(value, ",") {
			items, err := parse(text)
			if err != nil {
				return err
			}
			*field(s) = append(*field(s), items...)
		}
		return nil
	}
}

func boolean(field func(*settings) *bool) func(*settings, string) error {
	return func(s *settings, value string) (err error) {
		*field(s), err = ParseBool(value)
		return err
	}
}

// ParseBool reads the value of a switch, in the words that YAML files and flags use.
func ParseBool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", value)
}

// Rules has the values of the rule keys that were given, by name.
type Rules map[string][]string

// Check reports the first value that its key cannot take. It reads no file.
func (r Rules) Check() error {
	_, err := r.parse()
	return err
}

func (r Rules) parse() (settings, error) {
	var s settings
	for _, key := range RuleKeys {
		for _, value := range ordered.Distinct(r[key.Name]) {
			if err := key.apply(&s, value); err != nil {
				return settings{}, fmt.Errorf("--%s: %w", key.Name, err)
			}
		}
	}
	return s, nil
}

// Overlay returns r with each key of others replacing its own, the last winning.
func (r Rules) Overlay(others ...Rules) Rules {
	merged := Rules{}
	for _, layer := range append([]Rules{r}, others...) {
		maps.Copy(merged, layer)
	}
	return merged
}

// Resolved is the parsed form of [Rules], with the nodes of their files.
type Resolved struct {
	Options           manifest.Options
	Referrers         bool
	Overwrite         bool
	SkipForeignLayers bool
	// Runtimes are those of the runtime key. The hosts of the for key have them already.
	Runtimes []platform.Runtime
	// Upgrades are those of the upgrade key and, without the for key, those of
	// the runtime key. Options.Hosts has the upgraded nodes already.
	Upgrades []platform.Upgrade
	// NodeNames are in the order of the files. In Options.Hosts, equal nodes are one host.
	NodeNames []string
	// Warnings are about the builds and the node files.
	Warnings []string
}

// Job returns the job that mirrors an image by these rules.
func (r Resolved) Job(source, target registry.Reference) registry.Job {
	return registry.Job{Source: source, Target: target, Rewrite: r.Options, Referrers: r.Referrers, Overwrite: r.Overwrite, SkipForeignLayers: r.SkipForeignLayers}
}

// Resolve parses rules and reads the node files that they name.
func (f *Files) Resolve(rules Rules) (Resolved, error) {
	s, err := rules.parse()
	if err != nil {
		return Resolved{}, err
	}
	if len(s.Hosts) == 0 {
		// The nodes state their own runtimes, so another one can only be an upgrade.
		if s, err = rules.Overlay(Rules{"upgrade": slices.Concat(rules["upgrade"], rules["runtime"])}).parse(); err != nil {
			return Resolved{}, err
		}
	}
	out := Resolved{
		Options: s.Options, Referrers: s.referrers, Overwrite: s.overwrite, SkipForeignLayers: s.skipForeign,
		Runtimes: ordered.Distinct(s.runtimes), Upgrades: s.upgrades,
	}
	out.Options.Hosts = nil
	for _, host := range s.Hosts {
		at := slices.IndexFunc(out.Options.Hosts, func(other platform.Host) bool {
			return other.Build == host.Build && other.Architecture == host.Architecture
		})
		host.Runtimes = out.Runtimes
		if at < 0 {
			out.Options.Hosts = append(out.Options.Hosts, host)
		} else if host.Group == "" {
			out.Options.Hosts[at] = host // a build that is named on its own must work, unlike one of a group
		}
	}
	out.Warnings = unknownBuilds(out.Options, out.Upgrades)
	var allNodes []platform.Host
	for _, path := range s.nodeFiles {
		nodes, err := f.Kube.ReadHosts(path)
		if err != nil {
			return Resolved{}, err
		}
		allNodes, out.Warnings = append(allNodes, nodes.Hosts...), append(out.Warnings, nodes.Warnings...)
	}
	for _, node := range allNodes {
		out.NodeNames = append(out.NodeNames, node.Node)
	}
	out.NodeNames = ordered.Distinct(out.NodeNames)
	merged := platform.MergeHosts(allNodes)
	out.Options.Hosts = append(out.Options.Hosts, platform.MergeHosts(append(merged, hostlist.Upgraded(merged, out.Upgrades)...))...)
	out.Warnings = append(out.Warnings, unusedUpgrades(merged, out.Upgrades)...)
	return out, out.Options.Validate()
}
