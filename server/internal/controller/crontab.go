package controller

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Crontab is a set of moments: optional seconds, then minutes, hours, days, months and weekdays
// (0 is Sunday). A field lists numbers, ranges and "*", each with an optional "/step". A moment
// must match every field. The zero Crontab has no moments.
type Crontab struct {
	fields [6]uint64 // A bit for each value.
}

var crontabLimits = [6]struct{ first, last int }{{0, 59}, {0, 59}, {0, 23}, {1, 31}, {1, 12}, {0, 6}}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Crontab) UnmarshalText(text []byte) error {
	fields := strings.Fields(string(text))
	if len(fields) == len(c.fields)-1 {
		fields = append([]string{"0"}, fields...)
	}
	if len(fields) != len(c.fields) {
		return fmt.Errorf("crontab %q does not have 5 or 6 fields", text)
	}
	*c = Crontab{}
	for i, field := range fields {
		for item := range strings.SplitSeq(field, ",") {
			values, ok := parseCrontabItem(item, crontabLimits[i].first, crontabLimits[i].last)
			if !ok {
				return fmt.Errorf("crontab %q: %q is not within %d-%d", text, item, crontabLimits[i].first, crontabLimits[i].last)
			}
			c.fields[i] |= values
		}
	}
	return nil
}

func parseCrontabItem(item string, lowest, highest int) (values uint64, ok bool) {
	span, stepText, stepped := strings.Cut(item, "/")
	firstText, lastText, ranged := strings.Cut(span, "-")
	switch {
	case span == "*":
		firstText, lastText = strconv.Itoa(lowest), strconv.Itoa(highest)
	case !ranged && stepped:
		lastText = strconv.Itoa(highest)
	case !ranged:
		lastText = firstText
	}
	if !stepped {
		stepText = "1"
	}
	first, firstErr := strconv.Atoi(firstText)
	last, lastErr := strconv.Atoi(lastText)
	step, stepErr := strconv.Atoi(stepText)
	if errors.Join(firstErr, lastErr, stepErr) != nil || first < lowest || last > highest || first > last || step < 1 || step > highest {
		return 0, false
	}
	for value := first; value <= last; value += step {
		values |= 1 << value
	}
	return values, true
}

func (c Crontab) has(moment time.Time) bool {
	moment = moment.UTC()
	for i, value := range []int{moment.Second(), moment.Minute(), moment.Hour(), moment.Day(), int(moment.Month()), int(moment.Weekday())} {
		if c.fields[i]&(1<<value) == 0 {
			return false
		}
	}
	return true
}

// await fails at the next of the moments, unless ctx ends first.
func (c Crontab) await(ctx context.Context) error {
	for moment := time.Now().Truncate(time.Second); c != (Crontab{}); {
		moment = moment.Add(time.Second)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(moment)):
		}
		if c.has(moment) {
			return errors.New("exiting, as --chaos-exit-crontab asks")
		}
	}
	return nil
}
