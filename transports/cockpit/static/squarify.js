// The squarified layout of Bruls, Huizing and van Wijk: tiles as near to squares as rows allow.

/** A box `{x, y, width, height}` for each value. The values are positive, the largest first. */
export function squarify(values, width, height) {
  const scale = (width * height) / values.reduce((total, each) => total + each, 0);
  const areas = values.map((value) => value * scale);
  const free = { x: 0, y: 0, width, height };
  const boxes = [];
  while (boxes.length < areas.length) {
    const row = nextRow(areas.slice(boxes.length), Math.min(free.width, free.height));
    boxes.push(...layRow(row, free));
  }
  return boxes;
}

const sum = (areas) => areas.reduce((total, each) => total + each, 0);

function nextRow(areas, side) {
  const worstRatio = (count) => {
    const squaredThickness = (sum(areas.slice(0, count)) / side) ** 2;
    return Math.max(areas[0] / squaredThickness, squaredThickness / areas[count - 1]);
  };
  let count = 1;
  while (count < areas.length && worstRatio(count + 1) <= worstRatio(count)) count += 1;
  return areas.slice(0, count);
}

/** Lays the row along the shorter side of `free`, and takes its room out of `free`. */
function layRow(row, free) {
  const isColumn = free.width >= free.height;
  const [along, length] = isColumn ? ["y", "height"] : ["x", "width"];
  const [across, breadth] = isColumn ? ["x", "width"] : ["y", "height"];
  const thickness = sum(row) / free[length];
  let start = free[along];
  const boxes = row.map((area) => {
    const box = {
      [along]: start,
      [length]: area / thickness,
      [across]: free[across],
      [breadth]: thickness,
    };
    start += box[length];
    return box;
  });
  free[across] += thickness;
  free[breadth] -= thickness;
  return boxes;
}
