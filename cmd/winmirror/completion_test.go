package main

import (
	"strings"
	"testing"
)

func TestEveryScriptKnowsEveryCommandAndFlag(t *testing.T) {
	for shell := range strings.FieldsSeq(shells) {
		script := winmirror("completion " + shell)
		if script.code != 0 || script.stderr != "" {
			t.Fatalf("%s: got %+v", shell, script)
		}
		for _, command := range newApp().Commands {
			words := []string{command.Name}
			for _, flag := range command.Flags {
				words = append(words, " --"+flag.Names()[0])
			}
			for _, word := range words {
				if !strings.Contains(script.stdout, word) {
					t.Errorf("the script for %s lacks %q", shell, word)
				}
			}
		}
	}
}
