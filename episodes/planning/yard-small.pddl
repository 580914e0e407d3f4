(define (problem small) (:domain yard)
  (:objects c1 c2 c3 c4 c5 c6 - container bay1 bay2 bay3 bay4 - bay)
  (:init
    (on c3 bay1) (on c5 c3)
    (covered bay1) (covered c3)
    (on c4 bay2) (on c6 c4)
    (covered bay2) (covered c4)
    (on c2 bay3) (on c1 c2)
    (covered bay3) (covered c2))
  (:goal (and
    (on c2 bay1) (on c4 c2) (on c3 c4)
    (on c1 bay2) (on c5 c1) (on c6 c5))))
