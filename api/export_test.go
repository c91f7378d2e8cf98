package api

func MostEvents(body []byte) int64 { return mostEvents(body) }

func (a *API) BorrowedBuffers() int { return len(a.reading) }
