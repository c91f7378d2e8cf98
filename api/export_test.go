package api

func MostEvents(body []byte) int64 { return mostEvents(body) }
