package supervisor

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"
)

const (
	// maxLineBytes holds a line with a whole JIT config, so that it can be masked.
	maxLineBytes  = 128 << 10
	tailLines     = 20
	tailLineBytes = 400
	mask          = "***"
)

var (
	urlLogin = regexp.MustCompile(`://[^/\s]*@`)
	// encodedRun matches what may be a token or a piece of the config. The tail
	// ends up in the pool's status, which more people can read than the log.
	encodedRun = regexp.MustCompile(`[A-Za-z0-9+/=_-]{72,}`)
)

// observer passes the runner's output on, masked, and learns from it.
type observer struct {
	jit string

	mu       sync.Mutex
	activity activity
	tail     []string
}

// relay copies from to to, line by line, until from ends.
func (o *observer) relay(to io.Writer, from io.Reader) {
	reader := bufio.NewReaderSize(from, maxLineBytes)
	for {
		raw, err := reader.ReadSlice('\n')
		if len(raw) > 0 {
			line := strings.ReplaceAll(string(raw), o.jit, mask)
			line = urlLogin.ReplaceAllString(line, "://"+mask+"@")
			o.record(strings.TrimRight(line, "\r\n"))
			// A log that cannot be written must not block the runner.
			_, _ = io.WriteString(to, line)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

func (o *observer) record(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.activity.sawLine(line, time.Now())
	if line == "" || o.activity.tookJob() {
		return
	}
	line = encodedRun.ReplaceAllString(line, mask)
	o.tail = append(o.tail, line[:min(len(line), tailLineBytes)])
	o.tail = o.tail[max(0, len(o.tail)-tailLines):]
}

func (o *observer) sawWorker(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.activity.sawWorker(now)
}

func (o *observer) snapshot() (_ activity, logTail string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.activity, strings.Join(o.tail, "\n")
}
