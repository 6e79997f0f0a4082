package yamldoc

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	curlyQuotes = "“”„‘’«»"
	commaAdvice = "write numbers with a decimal point and no commas, such as 1234.5"
)

var commaInNumber = regexp.MustCompile(`\d,\d`)

// checkIndentation refuses invisible characters that YAML takes for part of a
// key, which would move the key out of its block.
func checkIndentation(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		c, _ := utf8.DecodeRuneInString(strings.TrimLeft(line, " \t"))
		if c >= utf8.RuneSelf && unicode.In(c, unicode.Zs, unicode.Cf) {
			return fmt.Errorf("line %d: starts with the invisible character %U; indent with ordinary spaces", number, c)
		}
	}
	return nil
}

// syntaxError words an error of the YAML reader.
func syntaxError(text string, err error) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	line, place := 1, ""
	if _, err := fmt.Sscanf(problem, "line %d:", &line); err == nil {
		place, problem, _ = strings.Cut(problem, ": ")
		place += ": "
	}
	return fmt.Errorf("%snot valid YAML: %s%s", place, clip(problem, maxMessage), syntaxHint(text, line))
}

// syntaxHint names a likely cause near a line. The YAML reader may give the line
// on which the enclosing block starts, or one after the cause.
func syntaxHint(text string, from int) string {
	const behind, ahead = 2, 20
	number := 0
	for line := range strings.Lines(text) {
		if number++; number < from-behind {
			continue
		}
		content := strings.TrimLeft(line, " \t")
		switch {
		case number > from+ahead:
			return ""
		case strings.HasPrefix(content, "#"):
		case strings.HasPrefix(content, "```"), strings.HasPrefix(content, "<<<<<<<"):
			return fmt.Sprintf("; remove the Markdown fence or conflict marker on line %d", number)
		case strings.HasPrefix(content, "//"), strings.HasPrefix(content, "/*"):
			return fmt.Sprintf("; start the comment on line %d with #, or remove it", number)
		case strings.ContainsAny(line, curlyQuotes):
			return fmt.Sprintf(`; replace the curly quotes on line %d with "`, number)
		case number == from && commaInNumber.MatchString(line):
			return "; " + commaAdvice
		case strings.Contains(line[:len(line)-len(content)], "\t") && !startsAsJSON.MatchString(text):
			return fmt.Sprintf("; indent line %d with spaces, not tabs", number)
		}
	}
	return ""
}

// unknownKey says what is wrong with a key that is not among the known ones.
func unknownKey(key string, known []string) string {
	if key != "" && unicode.IsDigit(rune(key[0])) {
		// Between braces, "count: 1,000" is a count of 1 and a key of 000.
		return fmt.Sprintf("unknown key %s; if it is the end of a number, %s", Quote(key), commaAdvice)
	}
	if name, _, found := strings.Cut(key, ":"); found {
		return fmt.Sprintf("unknown key %s; put a space after %s", Quote(key), Quote(name+":"))
	}
	nearest, least := "", 0
	for _, candidate := range known {
		d := Distance(key, candidate)
		if a, b := Fold(key), Fold(candidate); len(a) > 2 && (strings.Contains(a, b) || strings.Contains(b, a)) {
			d = min(d, 2)
		}
		if nearest == "" || d < least {
			nearest, least = candidate, d
		}
	}
	return fmt.Sprintf("unknown key %s; the nearest known one is %q (the keys here are %s)", Quote(key), nearest, strings.Join(known, ", "))
}

// Fold drops letter case, spaces, hyphens and underscores, so that spellings of a word compare equal.
func Fold(word string) string {
	return strings.Map(func(c rune) rune {
		if c == '-' || c == '_' || unicode.IsSpace(c) {
			return -1
		}
		return unicode.ToLower(c)
	}, word)
}

// Distance counts the letters to add, drop or change to get from one folded word to another.
func Distance(a, b string) int {
	a, b = Fold(clip(a, maxQuoted)), Fold(clip(b, maxQuoted))
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
