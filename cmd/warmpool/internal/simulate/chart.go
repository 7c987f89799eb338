package simulate

import (
	"bytes"
	"fmt"
	"math"
	"strings"
)

const (
	chartWidth  = 61
	chartHeight = 21
	marks       = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// markOf returns the letter of a result in the table and the chart.
func markOf(index int) byte {
	if index < len(marks) {
		return marks[index]
	}
	return '*'
}

// chart plots warm starts against idle hours, over the dotted curve of a fixed minIdle.
func (r *report) chart() string {
	var grid [chartHeight][]byte
	for y := range grid {
		grid[y] = bytes.Repeat([]byte{' '}, chartWidth)
	}
	widest := r.widest()
	plot := func(p point, mark byte) {
		x := int(math.Round(p.idleHours / widest * (chartWidth - 1)))
		y := int(math.Round((1 - p.warmPercent/100) * (chartHeight - 1)))
		if x < chartWidth {
			grid[y][x] = mark
		}
	}
	for i := 1; i < len(r.fixed); i++ {
		from, to := r.fixed[i-1], r.fixed[i]
		for step := range chartWidth {
			part := float64(step) / (chartWidth - 1)
			plot(point{from.warmPercent + part*(to.warmPercent-from.warmPercent), from.idleHours + part*(to.idleHours-from.idleHours)}, '.')
		}
	}
	for i, row := range r.Results {
		plot(point{row.WarmPercent, row.IdleHours}, markOf(i))
	}

	var out strings.Builder
	out.WriteString("Warm starts for idle hours. Dots are a fixed minIdle; left of them is cheaper.\n")
	for y, cells := range grid {
		label := ""
		if percent := 100 - y*100/(chartHeight-1); percent%20 == 0 {
			label = fmt.Sprintf("%d%%", percent)
		}
		fmt.Fprintf(&out, "%4s |%s\n", label, bytes.TrimRight(cells, " "))
	}
	fmt.Fprintf(&out, "     +%s\n      0%*s\n", strings.Repeat("-", chartWidth), chartWidth-1, fmt.Sprintf("%.0f idle hours", widest))
	return out.String()
}
