package console

import (
	"context"
	"time"

	"github.com/howdah-store/howdah/gen/control"
	"github.com/howdah-store/howdah/gen/s3db"
	"github.com/howdah-store/howdah/gen/s3meta"
)

// maxHealthWait bounds the wait for a database that may be down.
const maxHealthWait = 15 * time.Second

type healthPage struct {
	*visit

	Findings []control.ControlProblem
	S3dbs    map[int32]s3db.HealthRow
	Work     []control.WorkByKindRow
	Robots   []s3meta.S3metaRobot
}

// health shows what it can: a database that does not answer is one more finding.
func (c *console) health(v *visit) error {
	page := &healthPage{visit: v, S3dbs: map[int32]s3db.HealthRow{}}
	page.ask("control", func(ctx context.Context) (err error) {
		if page.Findings, err = c.control.Problems(ctx); err == nil {
			page.Work, err = c.control.WorkByKind(ctx)
		}
		return err
	})
	page.ask("s3meta", func(ctx context.Context) (err error) {
		if page.Robots, err = c.s3meta.Robots(ctx); err != nil {
			return err
		}
		problems, err := c.s3meta.Problems(ctx)
		for _, problem := range problems {
			page.Findings = append(page.Findings, control.ControlProblem(problem))
		}
		return err
	})
	page.ask("an s3db", func(ctx context.Context) error {
		return c.Cluster.EachS3db(ctx, func(number int32, q *s3db.Queries) error {
			queues, err := q.Health(ctx)
			if err == nil {
				page.S3dbs[number] = queues
			}
			return err
		})
	})
	return v.render("health", page)
}

func (p *healthPage) ask(database string, read func(context.Context) error) {
	ctx, cancel := context.WithTimeout(p.ctx, maxHealthWait)
	defer cancel()
	if err := read(ctx); err != nil {
		p.Findings = append(p.Findings, control.ControlProblem{Severity: "failure", Problem: database + " does not answer", Advice: err.Error()})
	}
}
