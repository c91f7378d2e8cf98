package consumer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"footfall/logstore"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

// Retry repeats a call, with growing pauses, while it returns
// logstore.ErrUnavailable: for ever, or for as long as a patience above zero.
func Retry(ctx context.Context, logger *slog.Logger, patience time.Duration, call func() error) error {
	began := time.Now()
	for pause := firstBackoff; ctx.Err() == nil; pause = min(2*pause, maxBackoff) {
		err := call()
		if !errors.Is(err, logstore.ErrUnavailable) || patience > 0 && time.Since(began) >= patience {
			return err
		}
		if pause == firstBackoff && ctx.Err() == nil {
			logger.Warn("waiting for the log", "error", err)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
