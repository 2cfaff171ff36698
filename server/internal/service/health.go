package service

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/howdah-store/howdah/server/internal/protocol"
)

// mountHealth adds the routes by which a process is watched. They need no token.
func (s *Stack) mountHealth(api *echo.Echo, ready func(context.Context) error) {
	api.GET("/metrics", echo.WrapHandler(promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{})))
	api.GET("/ready", func(c echo.Context) error {
		if err := ready(c.Request().Context()); err != nil {
			return protocol.Errorf(http.StatusServiceUnavailable, "not ready: %v", err)
		}
		return c.NoContent(http.StatusOK)
	})
}
