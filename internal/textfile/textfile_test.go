package textfile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/karve/karve/internal/textfile"
)

func encode(order binary.AppendByteOrder, text string) (data []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

func TestEncodings(t *testing.T) {
	encodings := map[string]func(string) []byte{
		"UTF-8":             func(s string) []byte { return []byte(s) },
		"UTF-8, marked":     func(s string) []byte { return []byte("\uFEFF" + s) },
		"UTF-8, two marks":  func(s string) []byte { return []byte("\uFEFF\uFEFF" + s) },
		"UTF-16LE":          func(s string) []byte { return encode(binary.LittleEndian, s) },
		"UTF-16BE":          func(s string) []byte { return encode(binary.BigEndian, s) },
		"UTF-16LE, marked":  func(s string) []byte { return encode(binary.LittleEndian, "\uFEFF"+s) },
		"UTF-16BE, marked":  func(s string) []byte { return encode(binary.BigEndian, "\uFEFF"+s) },
		"UTF-16, two marks": func(s string) []byte { return encode(binary.LittleEndian, "\uFEFF\uFEFF"+s) },
	}
	// An odd number of units a line puts a surrogate pair across every buffer boundary in turn.
	texts := []string{"", "a", "[]", "# café\r\nkey: 値\n", strings.Repeat("up 🚀\n\n", 5000)}
	for name, encode := range encodings {
		t.Run(name, func(t *testing.T) {
			for _, text := range texts {
				if err := iotest.TestReader(textfile.NewReader(bytes.NewReader(encode(text))), []byte(text)); err != nil {
					t.Errorf("%.20q: %.200v", text, err)
				}
				got, err := io.ReadAll(textfile.NewReader(iotest.OneByteReader(bytes.NewReader(encode(text)))))
				if err != nil || string(got) != text {
					t.Errorf("%.20q, a byte at a time: got %.20q, %v", text, got, err)
				}
			}
		})
	}
}

func TestErrors(t *testing.T) {
	whole := encode(binary.LittleEndian, "\uFEFFup 🚀")
	for name, tt := range map[string]struct {
		input io.Reader
		want  error
	}{
		"half a unit":                    {bytes.NewReader(whole[:5]), textfile.ErrEncoding},
		"half a pair":                    {bytes.NewReader(whole[:len(whole)-2]), textfile.ErrEncoding},
		"UTF-32":                         {strings.NewReader("\xFF\xFE\x00\x00a\x00\x00\x00"), textfile.ErrEncoding},
		"a failure that happens once":    {iotest.TimeoutReader(strings.NewReader("up 1\n")), iotest.ErrTimeout},
		"a failure in the middle of one": {iotest.TimeoutReader(bytes.NewReader(whole[:5])), iotest.ErrTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := io.ReadAll(textfile.NewReader(tt.input)); !errors.Is(err, tt.want) {
				t.Errorf("got %v, want %v", err, tt.want)
			}
		})
	}
}
