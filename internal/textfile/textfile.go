// Package textfile reads text in the encodings that editors and shells save it in.
package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// ErrEncoding marks input that is UTF-32, or UTF-16 that stops within a character.
var ErrEncoding = errors.New("the text is neither UTF-8 nor whole UTF-16; save it again as UTF-8")

// sniffBytes is how much is looked at to recognise UTF-16 that has no mark.
const sniffBytes = 64

var utf8Mark = []byte("\uFEFF")

// NewReader returns the text of r as UTF-8 with no byte-order mark. It decodes
// UTF-16 that has a mark or starts with mostly ASCII, and passes all else on as
// it is. It reads nothing until it is read.
func NewReader(r io.Reader) io.Reader { return &reader{raw: r} }

type reader struct{ raw, text io.Reader }

func (r *reader) Read(p []byte) (int, error) {
	if r.text == nil {
		r.text = decode(r.raw)
	}
	return r.text.Read(p)
}

func decode(raw io.Reader) io.Reader {
	// Peek forgets an error once it has returned it, so the reader below remembers.
	text := bufio.NewReader(&stickyReader{r: raw})
	head, _ := text.Peek(sniffBytes)
	if bytes.HasPrefix(head, []byte("\xFF\xFE\x00\x00")) || bytes.HasPrefix(head, []byte("\x00\x00\xFE\xFF")) {
		return &stickyReader{err: ErrEncoding}
	}
	if order := utf16Order(head); order != nil {
		text = bufio.NewReader(&utf16Reader{raw: text, order: order})
	}
	// A file that passed through two tools can have two marks.
	for {
		if head, _ := text.Peek(len(utf8Mark)); !bytes.Equal(head, utf8Mark) {
			return text
		}
		_, _ = text.Discard(len(utf8Mark))
	}
}

// utf16Order returns the byte order of text that starts with head, or nil if it is not UTF-16.
func utf16Order(head []byte) binary.ByteOrder {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		ascii := 0
		for i := 0; i+1 < len(head); i += 2 {
			unit := order.Uint16(head[i:])
			if i == 0 && unit == 0xFEFF {
				return order
			}
			if unit > 0 && unit < utf8.RuneSelf {
				ascii++
			}
		}
		if ascii > len(head)/4 {
			return order
		}
	}
	return nil
}

// stickyReader repeats its first error.
type stickyReader struct {
	r   io.Reader
	err error
}

func (s *stickyReader) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}

type utf16Reader struct {
	raw     *bufio.Reader
	order   binary.ByteOrder
	decoded bytes.Buffer
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	for u.decoded.Len() == 0 {
		chunk, err := u.raw.Peek(u.raw.Size())
		used := u.decodeWhole(chunk)
		if used == 0 {
			if len(chunk) > 0 && errors.Is(err, io.EOF) {
				err = ErrEncoding
			}
			return 0, err
		}
		_, _ = u.raw.Discard(used)
	}
	return u.decoded.Read(p)
}

// decodeWhole decodes the whole characters that chunk starts with, and returns their size.
func (u *utf16Reader) decodeWhole(chunk []byte) (used int) {
	for used+2 <= len(chunk) {
		c, size := rune(u.order.Uint16(chunk[used:])), 2
		if utf16.IsSurrogate(c) {
			if used+4 > len(chunk) {
				break
			}
			if c = utf16.DecodeRune(c, rune(u.order.Uint16(chunk[used+2:]))); c != utf8.RuneError {
				size = 4
			}
		}
		u.decoded.WriteRune(c)
		used += size
	}
	return used
}
