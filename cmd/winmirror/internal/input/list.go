package input

import (
	"regexp"
	"strings"

	"github.com/winmirror/winmirror/registry"
)

// Image is one image of a sync, or several tags of one repository.
type Image struct {
	At     Position
	Source registry.Reference
	// Target is zero where the mirror decides.
	Target registry.Reference
	// With Tags or Filter, Source and Target are bare repositories.
	Tags   []string
	Filter *registry.TagFilter
	Rules  Rules
}

var (
	lineEnd = regexp.MustCompile(`\r\n|\r|\n`)
	comment = regexp.MustCompile(`(^|\s)#.*`)
)

// ReadList reads images, one a line, with # comments.
func (f *Files) ReadList(path string) ([]Image, error) {
	text, err := f.Read(path)
	if err != nil {
		return nil, err
	}
	var images []Image
	for i, line := range lineEnd.Split(string(text), -1) {
		// Lists that were joined end to end keep their byte order marks.
		line = strings.TrimSpace(comment.ReplaceAllString(strings.TrimPrefix(line, "\uFEFF"), ""))
		if line == "" {
			continue
		}
		image := Image{At: Position{path, i + 1}}
		if image.Source, err = registry.ParseReference(line); err != nil {
			return nil, image.At.Errorf("%w", err)
		}
		images = append(images, image)
	}
	return images, nil
}
