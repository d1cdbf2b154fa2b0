package refreshd

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"refreshd.example/client/go/refreshdv1"
)

// dispatcher turns decisions into calls of the handlers. Work that waits is merged, so a slow
// handler holds up nobody, and the backlog is bounded by the number of apps and objects.
type dispatcher struct {
	handlers Handlers
	shadow   bool
	counters *counters

	wake       chan struct{}
	rediscover chan struct{}
	workers    sync.WaitGroup

	mutex sync.Mutex
	due   map[App]time.Time
	// In order of arrival, each once.
	fallbacks []Change
	pending   map[changeKey]struct{}
}

type changeKey struct {
	eventType EventType
	object    Ref
	apps      string
}

func newDispatcher(handlers Handlers, shadow bool, counters *counters) *dispatcher {
	d := &dispatcher{
		handlers:   handlers,
		shadow:     shadow,
		counters:   counters,
		wake:       make(chan struct{}, 1),
		rediscover: make(chan struct{}, 1),
		due:        map[App]time.Time{},
		pending:    map[changeKey]struct{}{},
	}
	d.workers.Go(d.run)
	d.workers.Go(func() {
		for range d.rediscover {
			handlers.Rediscover()
		}
	})
	return d
}

// seen is told of each event as it is handed over. In shadow mode, that is when the work is done.
func (d *dispatcher) seen(e *entry) {
	if d.shadow {
		d.fallBack(e, refreshdv1.Reason_REASON_UNSPECIFIED)
		signal(d.wake)
		if e.Type != Listed && e.Object.ref.definesAPIs() {
			signal(d.rediscover)
		}
	}
}

// answerHere answers for the service.
func (d *dispatcher) answerHere(entries []entry, reason refreshdv1.Reason) {
	decisions := make([]*refreshdv1.Decision, len(entries))
	for index := range entries {
		decisions[index] = &refreshdv1.Decision{
			Verdict:    refreshdv1.Verdict_VERDICT_REFRESH,
			Reason:     reason,
			Incomplete: true,
			Rediscover: entries[index].Object.ref.definesAPIs(),
		}
	}
	d.apply(entries, decisions)
}

// apply acts on one decision per entry.
func (d *dispatcher) apply(entries []entry, decisions []*refreshdv1.Decision) {
	d.counters.count(decisions)
	rediscover, work := false, false
	for index, decision := range decisions {
		e := &entries[index]
		if d.handlers.Decided != nil {
			d.handlers.Decided(e.Object.ref, decision)
		}
		// The service cannot know that what it did not read is a CRD.
		unreadAPI := unread(decision.Reason) && e.Object.ref.definesAPIs()
		rediscover = rediscover || decision.Rediscover || unreadAPI
		if decision.Verdict == refreshdv1.Verdict_VERDICT_SKIP {
			continue
		}
		work = true
		d.schedule(decision.Apps, e.seen)
		known := decision.Verdict == refreshdv1.Verdict_VERDICT_REFRESH
		if (!known || decision.Incomplete || len(decision.Apps) == 0) && !e.NoFallback {
			d.counters.fallbacks.Add(1)
			if !d.shadow {
				d.fallBack(e, decision.Reason)
			}
		}
	}
	// Only now, so that one batch's refreshes are merged.
	if work {
		signal(d.wake)
	}
	if rediscover {
		d.counters.rediscoveries.Add(1)
		if !d.shadow {
			signal(d.rediscover)
		}
	}
}

// unread reports whether the reason is one of those for a delta that the service cannot read.
func unread(reason refreshdv1.Reason) bool {
	return refreshdv1.Reason_REASON_NOT_JSON <= reason && reason <= refreshdv1.Reason_REASON_UNKNOWN_TYPE
}

func (d *dispatcher) fallBack(e *entry, reason refreshdv1.Reason) {
	if e.NoFallback {
		return
	}
	change := Change{Type: e.Type, Object: e.Object.ref, Reason: reason, Apps: slices.Concat(e.OldApps, e.NewApps)}
	key := changeKey{eventType: e.Type, object: change.Object, apps: fmt.Sprint(change.Apps)}

	d.mutex.Lock()
	defer d.mutex.Unlock()
	if _, waiting := d.pending[key]; !waiting {
		d.pending[key] = struct{}{}
		d.fallbacks = append(d.fallbacks, change)
	}
}

// schedule merges refreshes per app and level. The earliest time wins.
func (d *dispatcher) schedule(refreshes []*refreshdv1.Refresh, seen time.Time) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, refresh := range refreshes {
		app := App{Name: refresh.Name, Level: Compare}
		if refresh.Level == Tree {
			app.Level = Tree
		}
		due := seen.Add(time.Duration(refresh.DelayMs) * time.Millisecond)
		if earlier, waiting := d.due[app]; !waiting || due.Before(earlier) {
			d.due[app] = due
		}
	}
}

func (d *dispatcher) run() {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for open := true; open; {
		select {
		case _, open = <-d.wake:
		case <-timer.C:
		}
		apps, changes, next := d.takeDue(!open)
		timer.Reset(next)
		for _, app := range apps {
			d.counters.refreshes[app.Level].Add(1)
			if !d.shadow {
				d.handlers.Refresh(app.Name, app.Level)
			}
		}
		for _, change := range changes {
			d.handlers.Fallback(change)
		}
	}
}

// takeDue removes the work whose time has come, or all of it, and tells how long the rest can wait.
func (d *dispatcher) takeDue(all bool) (apps []App, changes []Change, next time.Duration) {
	now := time.Now()
	next = time.Hour
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for app, due := range d.due {
		if wait := due.Sub(now); all || wait <= 0 {
			apps = append(apps, app)
		} else {
			next = min(next, wait)
		}
	}
	// A comparison rebuilds the tree too, and so covers every event before it.
	apps = slices.DeleteFunc(apps, func(app App) bool {
		compare, waiting := d.due[App{Name: app.Name, Level: Compare}]
		return app.Level == Tree && waiting && (all || !compare.After(now))
	})
	for _, app := range apps {
		delete(d.due, app)
		delete(d.due, App{Name: app.Name, Level: Tree})
	}
	if len(d.fallbacks) > 0 {
		changes, d.fallbacks, d.pending = d.fallbacks, nil, map[changeKey]struct{}{}
	}
	return apps, changes, next
}

// close fires everything that waits, and returns when the handlers have.
func (d *dispatcher) close() {
	close(d.wake)
	close(d.rediscover)
	d.workers.Wait()
}
