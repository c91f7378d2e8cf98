package api

func MostEvents(body []byte) int64 { return mostEvents(body) }

func (a *API) BorrowedBuffers() int { return len(a.reading) }

func (a *API) LongHeads() int { return len(a.longHeads) }

const MaxReadBuffers, MaxLongHeads = maxReadBuffers, maxLongHeads
