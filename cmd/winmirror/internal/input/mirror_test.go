package input

import (
	"fmt"
	"strings"
	"testing"
)

func TestAMirrorWithThePathOfTheAPIIsRefusedWithItsRightName(t *testing.T) {
	for text, want := range map[string]string{
		"https://r.example/v2/win/": "https://r.example/win", "http://v2.example:5000/v2/a/b": "http://v2.example:5000/a/b", "r.example/v2": "r.example",
	} {
		if _, err := ParseNodeMirror(text); !strings.HasSuffix(fmt.Sprint(err), "write "+want) {
			t.Errorf("%s: got %v, want the advice %s", text, err, want)
		}
	}
	for _, text := range []string{"r.example/v2win", "r.example/win/v2"} {
		if mirror, err := ParseNodeMirror(text); err != nil || mirror.String() != text {
			t.Errorf("%s: got %s, %v", text, mirror, err)
		}
	}
}
