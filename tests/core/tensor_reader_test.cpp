#include "core/io/decoded_source.h"
#include "core/numerics/distribution.h"
#include "core/numerics/plane.h"
#include "core/numerics/tensor_reader.h"
#include "core/numerics/views.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

#include <atomic>
#include <bit>
#include <numeric>
#include <random>

using namespace ckptview;
using test::arrayOf;

class TestTensorReader : public QObject {
    Q_OBJECT

    /// Int32 values that equal their own position.
    struct CountingSource final : ByteSource {
        explicit CountingSource(std::uint64_t count)
            : elements(count)
        {
        }
        std::uint64_t size() const override { return 4 * elements; }
        void readInside(std::uint64_t offset, std::span<std::byte> out) const override
        {
            ++reads;
            bytes += out.size();
            auto* values = reinterpret_cast<std::int32_t*>(out.data());
            std::iota(values, values + out.size() / 4, static_cast<std::int32_t>(offset / 4));
        }

        std::uint64_t elements;
        mutable std::atomic<std::uint64_t> reads = 0;
        mutable std::atomic<std::uint64_t> bytes = 0;
    };

    std::mt19937_64 m_random;

    static Shape indexOf(const Shape& shape, std::uint64_t position)
    {
        Shape index(shape.size());
        for (auto axis = shape.size(); axis-- > 0; position /= shape[axis]) {
            index[axis] = position % shape[axis];
        }
        return index;
    }

    static double dot(const Shape& index, const Shape& strides)
    {
        return static_cast<double>(
            std::inner_product(index.begin(), index.end(), strides.begin(), std::uint64_t{0}));
    }

    Shape randomShape(std::size_t rank)
    {
        Shape shape(rank);
        std::ranges::generate(shape, [&] { return 1 + m_random() % 6; });
        return shape;
    }

    /// Reads the whole array and a random range of it.
    bool readsAs(const Array& array, const std::function<double(const Shape&)>& expected)
    {
        const auto start = m_random() % array.elements;
        for (const auto& [first, count] : {std::pair(std::uint64_t{0}, array.elements),
                 {start, 1 + m_random() % (array.elements - start)}}) {
            for (auto position = first; const double value : TensorReader(array).readDoubles(first, count)) {
                if (value != expected(indexOf(array.shape, position++))) {
                    return false;
                }
            }
        }
        return true;
    }

    static ArrayPtr indices(const std::vector<std::int64_t>& values, const Shape& shape = {})
    {
        return std::make_shared<Array>(arrayOf(DType::Int64, values, shape));
    }

private slots:
    void init() { m_random.seed(1); }

    void readsAnyStridesAsIndexingWould()
    {
        for (int trial = 0; trial < 600; ++trial) {
            const auto shape = randomShape(m_random() % 5);
            Shape strides(shape.size());
            // Broadcast, overlapping, near and far apart.
            std::ranges::generate(
                strides, [&] { return m_random() % Shape{2, 8, 300, 40'000}[m_random() % 4]; });
            const auto offset = m_random() % 10;
            const auto array = stridedArray(
                DType::Int32, shape, {std::make_shared<CountingSource>(1 << 20), 4 * offset, strides});
            QVERIFY2(
                readsAs(array,
                    [&](const Shape& index) { return dot(index, strides) + static_cast<double>(offset); }),
                (shapeText(shape) + shapeText(strides)).c_str());
        }
    }

    void viewsOfViewsReadAsIndexingWould()
    {
        for (int trial = 0; trial < 200; ++trial) {
            const auto shape = randomShape(4);
            const auto base = stridedArray(DType::Int32, shape, {std::make_shared<CountingSource>(2000)});
            std::vector<std::size_t> axes{0, 1, 2, 3};
            std::ranges::shuffle(axes, m_random);
            const auto rowAxes = static_cast<std::ptrdiff_t>(m_random() % 3);
            const PlaneChoice choice{{axes.begin(), axes.begin() + rowAxes},
                {axes.begin() + rowAxes, axes.end() - trial % 2}, indexOf(shape, m_random() % base.elements)};
            const auto plane = planeOf(base, choice);
            const auto corner = indexOf(plane.shape, m_random() % plane.elements);
            const auto window = windowOf(
                plane, {corner[0], corner[1], plane.shape[0] - corner[0], plane.shape[1] - corner[1]});
            QVERIFY(readsAs(withLastAxesSwapped(window), [&](const Shape& at) {
                return dot(
                    choice.indexAt(shape, corner[0] + at[1], corner[1] + at[0]), rowMajorStrides(shape));
            }));
        }
    }

    void joinsShardsCutAlongAnyAxis()
    {
        for (int trial = 0; trial < 200; ++trial) {
            const auto shape = randomShape(3);
            const auto whole = stridedArray(DType::Int32, shape, {std::make_shared<CountingSource>(216)});
            const auto cut = indexOf(shape, m_random() % whole.elements);
            std::vector<Shard> shards;
            for (unsigned corner = 0; corner < 8; ++corner) {
                Shape origin(3);
                Shape extent = cut;
                for (std::size_t axis = 0; axis < 3; ++axis) {
                    if ((corner >> axis & 1) != 0) {
                        origin[axis] = cut[axis];
                        extent[axis] = shape[axis] - cut[axis];
                    }
                }
                shards.push_back({origin, std::make_shared<Array>(subArray(whole, origin, extent))});
            }
            QVERIFY(readsAs(shardedArray(DType::Int32, shape, shards),
                [&](const Shape& index) { return dot(index, rowMajorStrides(shape)); }));
        }
    }

    void sparseEntriesAtOnePlaceAddUp()
    {
        for (int trial = 0; trial < 100; ++trial) {
            const auto shape = randomShape(3);
            const std::uint64_t sparseAxes = 1 + trial % 3;
            const std::uint64_t entries = 1 + m_random() % 20;
            const auto run = rowMajorStrides(shape)[sparseAxes - 1];
            std::vector<std::int64_t> coordinates(sparseAxes * entries);
            std::vector<float> values;
            std::map<Shape, double> dense;
            for (std::uint64_t entry = 0; entry < entries; ++entry) {
                const auto first = m_random() % elementCount(shape) / run * run;
                for (std::size_t axis = 0; axis < sparseAxes; ++axis) {
                    coordinates[axis * entries + entry] =
                        static_cast<std::int64_t>(indexOf(shape, first)[axis]);
                }
                for (std::uint64_t i = 0; i < run; ++i) {
                    dense[indexOf(shape, first + i)] +=
                        values.emplace_back(static_cast<float>(m_random() % 9) - 4);
                }
            }
            const auto array = sparseArray(shape,
                {SparseLayout::Coordinates, std::make_shared<Array>(arrayOf(DType::Float32, values)),
                    indices(coordinates, {sparseAxes, entries})});
            QVERIFY(readsAs(array, [&](const Shape& index) { return dense[index]; }));
        }
    }

    void readsCompressedRowsAndColumns()
    {
        const auto read = [](SparseLayout layout, const std::vector<std::int64_t>& plain) {
            const auto array =
                sparseArray({3, 3}, {layout, indices({5, 6, 7}), indices(plain), indices({0, 2, 2, 3})});
            return TensorReader(array).readDoubles(0, 9);
        };
        QCOMPARE(
            read(SparseLayout::CompressedRows, {0, 2, 1}), (std::vector<double>{5, 0, 6, 0, 0, 0, 0, 7, 0}));
        QCOMPARE(read(SparseLayout::CompressedColumns, {0, 2, 1}),
            (std::vector<double>{5, 0, 0, 0, 0, 7, 6, 0, 0}));
        for (const int outside : {3, -1}) {
            QVERIFY(test::errorOf([&] {
                read(SparseLayout::CompressedRows, {0, outside, 1});
            }).contains("do not fit"));
        }
    }

    void readsAReorderedViewInLargePieces_data()
    {
        QTest::addColumn<Shape>("shape");
        QTest::addColumn<Shape>("strides");
        QTest::newRow("transposed") << Shape{2048, 2048} << Shape{1, 2048};
        QTest::newRow("transposed, few rows") << Shape{4, 1 << 20} << Shape{1, 4};
        QTest::newRow("channels last") << Shape{256, 256, 7, 7} << Shape{12'544, 1, 1792, 256};
        QTest::newRow("every other value") << Shape{1 << 21} << Shape{2};
    }

    void readsAReorderedViewInLargePieces()
    {
        QFETCH(Shape, shape);
        QFETCH(Shape, strides);
        const auto source = std::make_shared<CountingSource>(1 << 22);
        const auto array = stridedArray(DType::Int32, shape, {source, 0, strides});
        const TensorReader reader(array);
        std::vector<std::int32_t> chunk(reader.chunkElements());
        for (std::uint64_t first = 0; first < array.elements; first += chunk.size()) {
            const auto count = std::min<std::uint64_t>(chunk.size(), array.elements - first);
            reader.read(first, count, reinterpret_cast<std::byte*>(chunk.data()));
            for (std::uint64_t i = 0; i < count; i += 997) {
                QCOMPARE(chunk[i], dot(indexOf(shape, first + i), strides));
            }
        }
        QVERIFY(source->reads < array.elements / 500);
        QVERIFY(source->bytes <= 2 * source->size());

        source->bytes = 0;
        QCOMPARE(statisticsOf(array).finite, array.elements);
        QVERIFY(source->bytes <= source->size());
    }

    void decodesACompressedViewOnce()
    {
        struct Zeros final : Decoder {
            explicit Zeros(std::uint64_t* total)
                : produced(total)
            {
            }
            std::size_t produce(std::span<std::byte> out) override
            {
                std::fill_n(out.data(), out.size(), std::byte{});
                *produced += out.size();
                return out.size();
            }
            std::uint64_t* produced;
        };
        std::uint64_t produced = 0;
        const auto source = decodedSource(4 << 20, [&] { return std::make_unique<Zeros>(&produced); });
        const auto array = stridedArray(DType::Int32, {1024, 1024}, {source, 0, {1, 1024}});
        for (std::uint64_t first = 0; first < array.elements; first += 65536) {
            QCOMPARE(TensorReader(array).readDoubles(first, 65536).back(), 0);
        }
        QVERIFY(produced < source->size() * 11 / 10);
    }
};

CKPTVIEW_TEST(TestTensorReader)
#include "tensor_reader_test.moc"
