package display

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/fatih/color"
	"golang.org/x/term"

	"github.com/winmirror/winmirror/platform"
)

// Page is standard output, for tables.
type Page struct {
	out    io.Writer
	colour bool
}

// NewPage uses colour on a terminal, unless NO_COLOR is set.
func NewPage(out io.Writer) *Page { return &Page{out, isTerminal(out) && os.Getenv("NO_COLOR") == ""} }

func isTerminal(w io.Writer) bool {
	if wrapper, ok := w.(interface{ Unwrap() io.Writer }); ok {
		w = wrapper.Unwrap()
	}
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Line writes one line.
func (p *Page) Line(format string, args ...any) {
	fmt.Fprintln(p.out, Printable(fmt.Sprintf(format, args...)))
}

// A cell is coloured by its verdict, if it has one.
type cell struct {
	text    string
	verdict platform.Verdict
}

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = text
	}
	return row
}

var verdictColours = map[platform.Verdict]color.Attribute{
	platform.OK: color.FgGreen, platform.Unknown: color.FgYellow, platform.NoMatch: color.FgRed, platform.WontStart: color.FgMagenta,
}

func (p *Page) paint(c cell) string {
	text := Printable(c.text)
	if !p.colour || c.verdict == "" {
		return text
	}
	brush := color.New(verdictColours[c.verdict])
	brush.EnableColor()
	return brush.Sprint(text)
}

// widestColumn keeps one absurd value from padding every row.
const widestColumn = 64

// table aligns rows itself, since text/tabwriter counts colour codes as width.
func (p *Page) table(rows [][]cell) {
	width := func(c cell) int { return utf8.RuneCountInString(Printable(c.text)) }
	widths := map[int]int{}
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], min(width(c), widestColumn))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, c := range row {
			line.WriteString(p.paint(c) + strings.Repeat(" ", max(widths[i]-width(c), 0)+2))
		}
		fmt.Fprintln(p.out, strings.TrimRight(line.String(), " "))
	}
}
