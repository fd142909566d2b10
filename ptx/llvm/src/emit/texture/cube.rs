//! The faces of a cube: +x, -x, +y, -y, +z and -z.

use crate::builder::Value;

/// A face, by its axis and its side.
#[derive(Clone, Copy)]
pub(super) struct Face<'a> {
    is_z: Value<'a>,
    is_y: Value<'a>,
    is_negative: Value<'a>,
}

impl<'a> Face<'a> {
    /// The face that `direction` points to, where its components have these `lengths`.
    fn facing(direction: [Value<'a>; 3], [x, y, z]: [Value<'a>; 3]) -> Self {
        let is_z = !(z.less(x) | z.less(y));
        let is_y = !is_z & !y.less(x);
        let major = is_z.select(direction[2], is_y.select(direction[1], direction[0]));
        Self {
            is_z,
            is_y,
            is_negative: major.less(major.bits().constant(0).reinterpret(major.ty())),
        }
    }

    /// The face that a direction points to, and the factor that takes the direction onto it.
    pub fn of(direction: [Value<'a>; 3]) -> (Self, Value<'a>) {
        let [x, y, z] = direction.map(Value::abs);
        let factor = x.constant(1.0) / x.apply("maxnum", &[y]).apply("maxnum", &[z]);
        let scaled = direction.map(|it| it * factor);
        let lengths = scaled.map(|it| it.is_nan().select(it.constant(-1.0), it.abs()));
        (Self::facing(scaled, lengths), factor)
    }

    pub fn number(self) -> Value<'a> {
        self.is_z.fit(32) * 4 + self.is_y.fit(32) * 2 + self.is_negative.fit(32)
    }

    fn outward(self, value: Value<'a>) -> Value<'a> {
        self.is_negative.select(-value, value)
    }

    /// A vector as the face sees it: along its rows, down its columns, and out of the cube.
    pub fn project(self, [x, y, z]: [Value<'a>; 3]) -> [Value<'a>; 3] {
        let Self { is_z, is_y, .. } = self;
        [
            is_y.select(x, self.outward(is_z.select(x, -z))),
            is_y.select(self.outward(z), -y),
            self.outward(is_z.select(z, is_y.select(y, x))),
        ]
    }

    fn unproject(self, [along, down, out]: [Value<'a>; 3]) -> [Value<'a>; 3] {
        let Self { is_z, is_y, .. } = self;
        let out = self.outward(out);
        [
            is_y.select(along, is_z.select(self.outward(along), out)),
            is_y.select(out, -down),
            is_z.select(out, self.outward(is_y.select(down, -along))),
        ]
    }

    /// The column, row and face of a texel that may lie one step beyond an edge of this face.
    pub fn across_edge(self, [x, y]: [Value<'a>; 2], size: Value<'a>) -> [Value<'a>; 3] {
        // In half texels from the cube's centre, the step makes another axis the longest.
        let direction = self.unproject([x * 2 + 1 - size, y * 2 + 1 - size, size]);
        let face = Self::facing(direction, direction.map(Value::abs));
        let [along, down, _] = face.project(direction);
        let [x, y] = [along, down].map(|it| (it + size).shift_right(1, true).nearest_index(size));
        [x, y, face.number()]
    }
}
