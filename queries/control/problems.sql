-- name: Problems :many
SELECT p.severity, p.problem, p.advice FROM control.problems p;
