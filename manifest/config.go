package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/winmirror/winmirror/platform"
)

const (
	// originalVersionLabel is the config label in which a clone records the
	// os.version of its original.
	originalVersionLabel = "winmirror.original-os-version"
	// unknownVersion is the value of that label if the original had no os.version.
	unknownVersion = "unknown"
)

// A config holds the parts of an image config that this package uses.
type config struct {
	raw      []byte
	platform specs.Platform
	original string           // the value of the originalVersionLabel, or ""
	base     platform.Version // the version of the Windows base image that the history names, or zero
	patched  time.Time        // when Microsoft made that base, or zero
	// files is equal for images that have the same layers.
	files filesID
}

func parseConfig(raw []byte) (*config, error) {
	var doc struct {
		specs.Platform
		Config  struct{ Labels map[knownKey]string }
		History history
		RootFS  filesID
	}
	if err := json.Unmarshal(raw, &doc); err != nil {
		return nil, fmt.Errorf("%w: not an image config: %w", ErrInvalid, err)
	}
	return &config{
		raw:      raw,
		platform: doc.Platform,
		original: doc.Config.Labels[originalVersionLabel],
		base:     doc.History.base,
		patched:  doc.History.patched,
		files:    doc.RootFS,
	}, nil
}

// A filesID is a hash of the diff IDs in a config's rootfs.
type filesID [sha256.Size]byte

// UnmarshalJSON accepts a malformed rootfs, which is not this package's concern.
func (id *filesID) UnmarshalJSON(raw []byte) error {
	var rootfs struct {
		DiffIDs json.RawMessage `json:"diff_ids"`
	}
	_ = json.Unmarshal(raw, &rootfs) // A field that cannot be read stays empty.
	hasher := sha256.New()
	for diffID := range elements[string](rootfs.DiffIDs) {
		fmt.Fprintln(hasher, diffID)
	}
	*id = filesID(hasher.Sum(nil))
	return nil
}

// A knownKey is the key of a label or an annotation that this package reads.
// All other keys decode to "", so that a map of any size is checked but not kept.
type knownKey string

func (k *knownKey) UnmarshalText(text []byte) error {
	*k = ""
	if string(text) == originalVersionLabel || string(text) == attestedDigest {
		*k = knownKey(text)
	}
	return nil
}

// Microsoft's base images name their version in their first history entries:
// "Apply image 10.0.26100.2605", or "Apply image 1809-RTM-amd64" and then
// "Install update 1809-amd64". Images that are built on them inherit these
// entries, and tools that change os.version leave them as they are.
var baseLayerSyntax = regexp.MustCompile(`^(?:Apply image|Install update) ([\w.]+)(?:-[\w-]+)?$`)

// A history has what a config's history says about the base image: its version, and the date of its
// last layer. The config's own "created" date is of no use, because it is that of the application's build.
type history struct {
	base    platform.Version
	patched time.Time
}

// UnmarshalJSON accepts a malformed history, as the runtimes do.
func (h *history) UnmarshalJSON(raw []byte) error {
	var first [4]struct {
		CreatedBy string `json:"created_by"`
		Created   string `json:"created"`
	}
	_ = json.Unmarshal(raw, &first) // A field that cannot be read stays empty.
	for _, step := range first {
		match := baseLayerSyntax.FindStringSubmatch(step.CreatedBy)
		if match == nil {
			break
		}
		h.patched = dateOf(step.Created)
		for _, name := range []string{match[1], "ltsc" + match[1]} { // "2022" means ltsc2022
			if version, err := platform.ParseVersion(name); err == nil {
				h.base = version
			}
		}
	}
	return nil
}

// dateOf returns the day of a history entry in UTC. A reproducible build sets all its
// dates to one fixed time, such as 1970. A date before the first base image counts as none.
func dateOf(created string) time.Time {
	const firstBaseImageYear = 2016
	at, err := time.Parse(time.RFC3339, created)
	if err != nil || at.Year() < firstBaseImageYear {
		return time.Time{}
	}
	return at.UTC().Truncate(24 * time.Hour)
}
