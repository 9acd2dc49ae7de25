// growing_heap.js leak|fixed: makes a batch of records in each step, and with `leak` keeps them all.
const kept = [];
let step = 0;
const timer = setInterval(() => {
  const batch = Array.from({ length: 10000 }, (_, index) => ({ step, index, score: index / 3 }));
  if (process.argv[2] === "leak") kept.push(batch);
  if (++step === 400) clearInterval(timer);
}, 5);
