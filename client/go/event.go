package refreshd

import (
	"strings"
	"time"

	"refreshd.example/client/go/refreshdv1"
)

// EventType says what happened to an object.
type EventType = refreshdv1.DeltaType

const (
	// Listed is for the first listing of a caller that starts afresh. One that lists again knows
	// its previous versions, and sends the other three types.
	Listed = refreshdv1.DeltaType_DELTA_TYPE_LISTED
	// Added is a creation.
	Added = refreshdv1.DeltaType_DELTA_TYPE_ADDED
	// Modified is a new version.
	Modified = refreshdv1.DeltaType_DELTA_TYPE_MODIFIED
	// Deleted is a deletion.
	Deleted = refreshdv1.DeltaType_DELTA_TYPE_DELETED
)

// Level says how much of an Application to refresh.
type Level = refreshdv1.Level

const (
	// Tree rebuilds the resource tree (Argo CD's level 0).
	Tree = refreshdv1.Level_LEVEL_TREE
	// Compare compares with the most recent revision (Argo CD's level 1).
	Compare = refreshdv1.Level_LEVEL_COMPARE
)

// App is an Application, and the level at which an object refreshes it.
type App struct {
	// Name is "namespace/name", or a bare name in Argo CD's own namespace.
	Name  string
	Level Level
}

// Event is one watch event. Only Type and Object are always needed.
type Event struct {
	Type   EventType
	Object Object
	// PreviousVersion is the resourceVersion that the caller had before a Modified or Deleted event.
	PreviousVersion string

	// Health is the new version's health status, or "" for none. Nil has the service work it out.
	Health *string
	// OldApps and NewApps are each version's apps. An empty list says that there are none, and nil
	// has the service work them out. The stream keeps the lists, so do not change them afterwards.
	OldApps, NewApps []App
	// NoFallback says that the caller by itself would have done nothing about this event, so it
	// never reaches [Handlers.Fallback].
	NoFallback bool
}

// Handlers are what a stream calls to get work done. Each is called from one goroutine of the
// stream's own, never from inside [Stream.Send], so it may take a lock that the sender holds.
type Handlers struct {
	// Refresh refreshes an Application, named "namespace/name". Delays have been applied.
	Refresh func(app string, level Level)
	// Rediscover runs API discovery again. It may be slow: it holds up no refresh, and requests
	// that arrive meanwhile are merged into one more call.
	Rediscover func()
	// Fallback refreshes whatever the caller would have refreshed without refreshd. It gets the
	// changes that the service did not answer, or could not attribute.
	Fallback func(Change)
	// Decided, if set, sees every decision, the SDK's own included. Unlike the others it is also called
	// from inside [Stream.Send], for an event that cannot be queued. So it must be safe for concurrent
	// use, and must not block or use the stream.
	Decided func(Ref, *refreshdv1.Decision)
}

// Change is an event that the caller must attribute by itself.
type Change struct {
	Type   EventType
	Object Ref
	// Reason says why it needs a refresh. It is unspecified in shadow mode.
	Reason refreshdv1.Reason
	// Apps are the event's OldApps and NewApps, which the fallback must refresh too.
	Apps []App
}

// entry is an event that waits for its decision.
type entry struct {
	Event
	seen time.Time
	// How many events were dropped just before this one.
	missed uint64
}

func (e *entry) size() int { return len(e.Object.json) }

// delta fills in the entry's message. One string that is not UTF-8 would fail its whole batch.
func (e *entry) delta(delta *refreshdv1.Delta) {
	delta.Type = e.Type
	delta.Object = e.Object.json
	delta.PreviousVersion = strings.ToValidUTF8(e.PreviousVersion, "?")
	delta.SeenUnixMs = e.seen.UnixMilli()
	delta.Health = e.Health
	delta.OldApps, delta.NewApps = attribution(e.OldApps), attribution(e.NewApps)
}

func attribution(apps []App) *refreshdv1.Attribution {
	if apps == nil {
		return nil
	}
	levels := make([]*refreshdv1.AppLevel, len(apps))
	for index, app := range apps {
		levels[index] = &refreshdv1.AppLevel{Name: strings.ToValidUTF8(app.Name, "?"), Level: app.Level}
	}
	return &refreshdv1.Attribution{Apps: levels}
}
