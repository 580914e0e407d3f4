(define (problem large) (:domain yard)
  (:objects c1 c2 c3 c4 c5 c6 c7 c8 c9 c10 c11 c12 - container bay1 bay2 bay3 bay4 bay5 - bay)
  (:init
    (on c8 bay1) (on c9 c8) (on c4 c9) (on c2 c4)
    (covered bay1) (covered c8) (covered c9) (covered c4)
    (on c12 bay2) (on c6 c12) (on c11 c6) (on c10 c11)
    (covered bay2) (covered c12) (covered c6) (covered c11)
    (on c1 bay3) (on c7 c1) (on c5 c7) (on c3 c5)
    (covered bay3) (covered c1) (covered c7) (covered c5))
  (:goal (and
    (on c9 bay1) (on c5 c9) (on c3 c5) (on c6 c3) (on c10 c6) (on c1 c10)
    (on c12 bay2) (on c2 c12) (on c4 c2) (on c11 c4) (on c7 c11) (on c8 c7))))
