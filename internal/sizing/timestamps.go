package sizing

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// LogScanner counts the lines of a log file by the first timestamp in each.
type LogScanner struct {
	Counter
	// DateOrder is "dmy" or "mdy", for dates such as 01/02/2027.
	DateOrder string
	// Now supplies the year for syslog's dates, which have none.
	Now time.Time
	// Skipped counts the lines with text and no timestamp.
	Skipped int64

	// Neighbouring lines share a date, so the last one is remembered.
	lastDateText string
	lastDate     time.Time
}

// lineEnds turns every CR into LF, and the LF of a CRLF into a space, so that
// lines keep their numbers.
type lineEnds struct {
	io.Reader
	afterCR bool
}

func (r *lineEnds) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		} else if c == '\n' && r.afterCR {
			p[i] = ' '
		}
		r.afterCR = c == '\r'
	}
	return n, err
}

// Scan reads a whole log. Of a line longer than the reader's buffer, only the start is looked at.
func (s *LogScanner) Scan(r *bufio.Reader) error {
	r = bufio.NewReaderSize(&lineEnds{Reader: r}, r.Size())
	for number := 1; ; number++ {
		line, readErr := r.ReadSlice('\n')
		t, err := s.timestamp(line)
		if err == nil && !t.IsZero() {
			err = s.Add(t)
		} else if len(bytes.TrimSpace(line)) > 0 {
			s.Skipped++
		}
		for errors.Is(readErr, bufio.ErrBufferFull) {
			_, readErr = r.ReadSlice('\n')
		}
		if err = cmp.Or(err, readErr); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
}

var (
	// dateBefore matches a date that ends where a time of day begins.
	dateBefore = regexp.MustCompile(`(?i)(?:` +
		`(\d{4})[-/.](\d\d?)[-/.](\d\d?)|` + // 2027-01-02
		`(\d\d?)[-/ ]([a-z]{3})[a-z]*[-/ ](\d{4})|` + // 02/Jan/2027
		`(\d\d?)([-/.])(\d\d?)[-/.](\d{4})|` + // 02.01.2027, 01/02/2027
		`([a-z]{3})[a-z]* +(\d\d?)(?:,? (\d{4}))?` + // Jan  2, January 2, 2027
		`)(?:[t:_]|[ ,;\t"]+)$`)
	// unixTime is seconds or a finer unit since 1970, at the start of a line or as a field.
	unixTime = regexp.MustCompile(`(?i)(?:^[\s\["]*|(time|timestamp|(?:\b|_)ts|(?-i:Ts)|msec|_at)"?\s*[:=]\s*"?)([12]\d{9})(?:\d{3}){0,3}(\D|$)`)
	// yearAfter is what follows the time in "Sat Jan  2 13:04:05 UTC 2027".
	yearAfter = regexp.MustCompile(`^(?:\.\d+)? (?:[A-Z]{3,4} )?(20\d\d)(?:[\]\s]|$)`)
)

// timestamp returns the zero time for a line that has none.
func (s *LogScanner) timestamp(line []byte) (time.Time, error) {
	const longestDate, epochWithin = 24, 256
	var t time.Time
	before := len(line)
	for colon := 0; t.IsZero(); colon++ {
		next := bytes.IndexByte(line[colon:], ':')
		if next < 0 {
			break
		}
		colon += next
		start, sinceMidnight, ok := timeOfDay(line, colon)
		if !ok {
			continue
		}
		date, err := s.date(line[max(0, start-longestDate):start])
		if err != nil {
			return t, err
		} else if !date.IsZero() {
			t, before = s.withYear(date, line[colon+len(":04:05"):]).Add(sinceMidnight), start-len("2006-01-02")
		}
	}
	if head := line[:max(0, min(before, epochWithin))]; hasDigitRun(head) {
		// Beside a written date, a whole number without a name is more likely an id.
		if m := unixTime.FindSubmatch(head); m != nil && (t.IsZero() || len(m[1]) > 0 || string(m[3]) == ".") {
			seconds, _ := strconv.ParseInt(string(m[2]), 10, 64)
			return time.Unix(seconds, 0), nil
		}
	}
	return t, nil
}

// withYear completes a date that has none, from the text after its time or else
// as the latest such day that is not far ahead.
func (s *LogScanner) withYear(date time.Time, after []byte) time.Time {
	if date.Year() != 0 {
		return date
	}
	if m := yearAfter.FindSubmatch(after); m != nil {
		year, _ := strconv.Atoi(string(m[1]))
		return date.AddDate(year, 0, 0)
	}
	if thisYear := date.AddDate(s.Now.Year(), 0, 0); !thisYear.After(s.Now.AddDate(0, 1, 0)) {
		return thisYear
	}
	return date.AddDate(s.Now.Year()-1, 0, 0)
}

func isDigit(c byte) bool { return c-'0' < 10 }

// hasDigitRun spares most lines the regular expression.
func hasDigitRun(text []byte) bool {
	run := 0
	for _, c := range text {
		if run++; !isDigit(c) {
			run = 0
		} else if run == 10 {
			return true
		}
	}
	return false
}

func twoDigits(text []byte, at int) (int, bool) {
	if at < 0 || at+2 > len(text) || !isDigit(text[at]) || !isDigit(text[at+1]) {
		return 0, false
	}
	return int(text[at]-'0')*10 + int(text[at+1]-'0'), true
}

// timeOfDay reads h:mm:ss around its first colon, with any AM or PM and offset
// from UTC, and returns where it starts.
func timeOfDay(line []byte, colon int) (start int, utc time.Duration, ok bool) {
	minutes, ok1 := twoDigits(line, colon+1)
	seconds, ok2 := twoDigits(line, colon+4)
	if !ok1 || !ok2 || line[colon+3] != ':' || colon == 0 || !isDigit(line[colon-1]) {
		return 0, 0, false
	}
	hours, two := twoDigits(line, colon-2)
	if start = colon - 2; !two {
		hours, start = int(line[colon-1]-'0'), colon-1
	}
	rest := line[colon+6:]
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') && isDigit(rest[1]) {
		rest = bytes.TrimLeft(rest[1:], "0123456789")
	}
	rest = bytes.TrimPrefix(rest, []byte(" "))
	if len(rest) >= 2 && rest[1]|0x20 == 'm' && (len(rest) == 2 || rest[2] < 'A') && hours <= 12 {
		switch rest[0] | 0x20 {
		case 'a':
			hours %= 12
		case 'p':
			hours = hours%12 + 12
		}
	}
	utc = time.Duration((hours*60+minutes)*60+seconds) * time.Second
	if zoneHours, ok := twoDigits(rest, 1); ok && zoneHours <= 14 && (rest[0] == '+' || rest[0] == '-') {
		zoneMinutes, _ := twoDigits(bytes.TrimPrefix(rest[3:], []byte(":")), 0)
		if zone := time.Duration(zoneHours*60+zoneMinutes) * time.Minute; rest[0] == '+' {
			utc -= zone
		} else {
			utc += zone
		}
	}
	return start, utc, hours < 24 && minutes < 60 && seconds <= 60
}

// date reads the date that text ends with, or returns the zero time. Without a
// year it is in the year 0.
func (s *LogScanner) date(text []byte) (time.Time, error) {
	if rest, ok := bytes.CutSuffix(text, []byte(s.lastDateText)); ok && s.lastDateText != "" &&
		(len(rest) == 0 || !isDigit(rest[len(rest)-1])) {
		return s.lastDate, nil
	}
	if len(text) == 0 || isDigit(text[len(text)-1]) {
		return time.Time{}, nil
	}
	m := dateBefore.FindStringSubmatch(string(text))
	var year, month, day string
	switch {
	case m == nil:
		return time.Time{}, nil
	case m[1] != "":
		year, month, day = m[1], m[2], m[3]
	case m[4] != "":
		day, month, year = m[4], m[5], m[6]
	case m[11] != "":
		month, day, year = m[11], m[12], m[13]
	case s.DateOrder == "mdy":
		month, day, year = m[7], m[9], m[10]
	case s.DateOrder == "dmy" || m[8] == ".":
		day, month, year = m[7], m[9], m[10]
	default:
		return time.Time{}, fmt.Errorf("%q may start with the day or the month: add --date-order dmy or mdy", strings.TrimSpace(m[0]))
	}
	layout := "2006 1 2"
	if !isDigit(month[0]) {
		layout = "2006 Jan 2"
	}
	date, err := time.Parse(layout, cmp.Or(year, "0000")+" "+month+" "+day)
	if err != nil && m[7] != "" { // the lines before it were probably misread
		return time.Time{}, fmt.Errorf("%q has no month %s with a day %s: check --date-order", strings.TrimSpace(m[0]), month, day)
	} else if err != nil {
		return time.Time{}, nil
	}
	s.lastDateText, s.lastDate = m[0], date
	return date, nil
}
