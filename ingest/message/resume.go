package message

import "strings"

// Broken JSON does not say where it ends. These guesses aim to lose no event
// after it, and to take no object inside it for an event. Each reads little more
// than the text that it passes, so a body full of faults takes linear time.

// endInLine finds the end of a broken item whose brackets close on its own line,
// ahead of another item.
func endInLine(text string, start int, inArray bool) (end int, found bool) {
	depth, quoted := 0, false
	for i := start; i < len(text) && text[i] != '\n'; i++ {
		switch c := text[i]; {
		case quoted && c == '\\' && !strings.HasPrefix(text[i+1:], "\n"):
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case depth == 0 && i > start && (inArray && (c == ',' || c == ']') || c == '{' && text[start] == '{'):
			return i, true
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth = max(0, depth-1)
		}
	}
	return 0, false
}

// endOfLines finds the end of a broken item by its layout: the end of its line
// or, if it is pretty-printed, of the lines that are indented under it.
func endOfLines(text string, start int) int {
	indent, _ := indented(text[strings.LastIndexByte(text[:start], '\n')+1:])
	first, _, _ := strings.Cut(text[start:], "\n")
	end := min(len(text), start+len(first)+1)
	_, second := indented(text[end:])
	if !strings.HasPrefix(first, "{") || strings.TrimSpace(first) != "{" && !strings.HasPrefix(second, `"`) {
		return end
	}
	for line := range strings.Lines(text[end:]) {
		depth, rest := indented(line)
		switch {
		case depth > indent || strings.TrimSpace(rest) == "" || rest[0] == '"':
			end += len(line)
		case rest[0] == '}':
			return end + depth + 1
		default:
			return end
		}
	}
	return end
}

func indented(line string) (depth int, rest string) {
	rest = strings.TrimLeft(line, " \t")
	return len(line) - len(rest), rest
}
