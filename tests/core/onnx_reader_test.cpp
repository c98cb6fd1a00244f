#include "core/formats/onnx/onnx_reader.h"
#include "core/formats/registry.h"
#include "core/io/output_file.h"
#include "core/layouts/opening.h"
#include "core/numerics/tensor_reader.h"
#include "core/onnx/proto_draft.h"
#include "tests/support/test_support.h"

#include <QTemporaryDir>

using namespace ckptview;
using namespace ckptview::test;

/// The expected values are those that tests/fixtures/make_onnx.py gives to onnx.
class TestOnnxReader : public QObject {
    Q_OBJECT

    using Numbers = std::vector<double>;
    using Draft = onnx::Draft;

    static const Array& arrayAt(const CheckpointPtr& model, const std::string& path)
    {
        return model->array(model->find(path).value());
    }
    static Numbers numbersOf(const Array& array)
    {
        return TensorReader(array).readDoubles(0, array.elements);
    }
    static QStringList pathsWhere(const CheckpointPtr& model, const std::function<bool(const Array&)>& holds)
    {
        QStringList paths;
        for (const auto& tensor : model->tensors) {
            if (holds(*tensor.array)) {
                paths << tensor.path.c_str();
            }
        }
        return paths;
    }
    static CheckpointPtr openGraph(const Draft& graph)
    {
        return openCheckpoint(memorySource(Draft().addInt(1, 2).addMessage(7, graph).bytes()), "model");
    }
    /// A tensor "t" of three elements, still without values.
    static Draft threeOf(int dataType) { return Draft().addInt(1, 3).addInt(2, dataType).addText(8, "t"); }

private slots:
    void readsRawAndTypedFieldsAlike_data()
    {
        QTest::addColumn<Numbers>("expected");
        const auto rows = [](std::initializer_list<const char*> dtypes, const Numbers& expected) {
            for (const auto* dtype : dtypes) {
                QTest::newRow(dtype) << expected;
            }
        };
        rows({"float32", "float64", "float16", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2",
                 "float8_e5m2fnuz", "float4_e2m1fn"},
            {-2, 0.5, 3});
        rows({"int64", "int32", "int16", "int8", "int4", "int2"}, {-2, 0, 1});
        rows({"uint64", "uint32", "uint16", "uint8", "uint4", "uint2"}, {3, 0, 1});
        rows({"bool"}, {1, 0, 1});
        rows({"float8_e8m0fnu"}, {0.5, 1, 4});
        rows({"complex64", "complex128"}, {5, 0, 1});
    }
    void readsRawAndTypedFieldsAlike()
    {
        const auto model = openCheckpoint(fixture("onnx/dtypes.onnx"));
        const std::string dtype = QTest::currentDataTag();
        for (const auto* field : {"raw/", "typed/"}) {
            QCOMPARE(arrayAt(model, field + dtype).dtypeName(), dtype);
            QTEST(numbersOf(arrayAt(model, field + dtype)), "expected");
        }
    }

    void showsSparseTensorsDense()
    {
        const auto model = openCheckpoint(fixture("onnx/dtypes.onnx"));
        QCOMPARE(numbersOf(arrayAt(model, "sparse/flat")), (Numbers{0, 5, 0, 0, 0, 7}));
        QCOMPARE(numbersOf(arrayAt(model, "sparse/coordinates")), (Numbers{0, 5, 0, 0, 0, 7}));
    }

    void listsStringsWithoutCallingThemDamaged()
    {
        const auto model = openCheckpoint(fixture("onnx/dtypes.onnx"));
        QCOMPARE(arrayAt(model, "words").dtypeName(), "string");
        QCOMPARE(pathsWhere(model, [](const Array& array) { return array.absence(); }), QStringList{"words"});
        QCOMPARE(pathsWhere(model, &Array::isDamaged), QStringList());
    }

    void describesTheModel()
    {
        const auto model = openCheckpoint(fixture("onnx/cnn.onnx"));
        QCOMPARE(model->format->name, "onnx");
        QCOMPARE(Datum(model->metadata).text(),
            "{producer_name: fixtures, ir_version: 8, opset: 17, licence: MIT}");
        const auto graph = model->values[model->graphId];
        QCOMPARE(graph["inputs"].toDatum().text(), "[{name: x, dtype: float32, shape: [batch, 1, 4, 4]}]");
        QCOMPARE(
            graph["nodes"].at(0)["attributes"].toDatum().text(), "{auto_pad: VALID, kernel_shape: [3, 3]}");
        QCOMPARE(numbersOf(arrayAt(model, "flat")), (Numbers{-1, 8}));
    }

    void givesSubGraphTensorsNamesOfTheirOwn()
    {
        const auto model = openCheckpoint(fixture("onnx/branches.onnx"));
        QCOMPARE(model->tensorCount(), 2U);
        // onnx sorts attributes, so "else_branch" is first in the file.
        QCOMPARE(numbersOf(arrayAt(model, "w")), (Numbers{2, 2}));
        QCOMPARE(numbersOf(arrayAt(model, "w#2")), (Numbers{1, 1}));
    }

    void declaresPlainConstantsAsBuffers()
    {
        const auto model = openCheckpoint(fixture("onnx/constants.onnx"));
        QCOMPARE(pathsWhere(model, [](const Array& array) { return array.declared == Declared::Buffer; }),
            (QStringList{"half", "axes", "causal", "ceiling"}));
        QCOMPARE(numbersOf(arrayAt(model, "half")), Numbers{0.5});
    }

    void readsExternalData()
    {
        const auto model = openCheckpoint(fixture("onnx/external.onnx"));
        QCOMPARE(model->files().size(), 2U);
        QCOMPARE(numbersOf(arrayAt(model, "conv.weight")).back(), 17 / 4.0);
        QCOMPARE(numbersOf(arrayAt(model, "fc.weight")).back(), 79 / 4.0);
    }

    void losesOnlyTheTensorsOfABadExternalFile_data()
    {
        QTest::addColumn<QByteArray>("location");
        QTest::addColumn<QStringList>("lost");
        QTest::addColumn<QString>("reason");
        const QStringList both{"conv.weight", "fc.weight"};
        QTest::newRow("missing") << QByteArray("anywhere.data") << both << "anywhere.data is missing";
        QTest::newRow("above") << QByteArray("../above.data") << both << "leads out";
        QTest::newRow("absolute") << QByteArray("/at/root.data") << both << "leads out";
        QTest::newRow("cut") << QByteArray("external.data") << QStringList{"fc.weight"}
                             << "without 292 bytes";
    }
    void losesOnlyTheTensorsOfABadExternalFile()
    {
        QFETCH(QByteArray, location);
        QFETCH(QString, reason);
        const QTemporaryDir folder;
        const auto path = folder.filePath("model.onnx").toStdString();
        auto bytes = QByteArray::fromStdString(contentsOf(fixture("onnx/external.onnx")));
        writeFile(path, bytes.replace("external.data", location).toStdString());
        writeFile(folder.filePath("external.data").toStdString(),
            contentsOf(fixture("onnx/external.data")).substr(0, 100));

        const auto model = openCheckpoint(path);
        QTEST(pathsWhere(model, &Array::isDamaged), "lost");
        QVERIFY(QString::fromStdString(arrayAt(model, "fc.weight").absence()->reason).contains(reason));
        QCOMPARE(numbersOf(arrayAt(model, "conv.bias")), (Numbers{0, 0.25}));
    }

    void keepsWhatPrecedesACut()
    {
        const auto bytes = contentsOf(fixture("onnx/cnn.onnx"));
        const auto model =
            openCheckpoint(memorySource(bytes.substr(0, bytes.rfind("conv.bias") + 12)), "cut");
        QCOMPARE(model->damage.at(0).type, Damage::Type::Truncated);
        QCOMPARE(numbersOf(arrayAt(model, "conv.weight")).back(), 17 / 4.0);
        QCOMPARE(pathsWhere(model, &Array::isDamaged), (QStringList{"conv.bias", "x", "fc.weight"}));
    }

    void opensOrRefusesEveryCutWithoutAWrongValue()
    {
        const auto whole = openCheckpoint(fixture("onnx/dtypes.onnx"));
        const auto bytes = contentsOf(whole->path);
        for (auto length = bytes.find("Identity"); length < bytes.size(); ++length) {
            const auto cut = openCheckpoint(memorySource(bytes.substr(0, length)), "cut");
            QVERIFY(!cut->damage.empty() || !cut->warnings.empty());
            for (const auto& tensor : cut->tensors) {
                if (tensor.array->absence() == nullptr && whole->find(tensor.path)) {
                    QCOMPARE(numbersOf(*tensor.array), numbersOf(arrayAt(whole, tensor.path)));
                }
            }
        }
    }

    void joinsPackedAndUnpackedEntries()
    {
        const auto floats =
            threeOf(1).addFloat(4, 1).addBytes(4, std::string("\0\0\0\x40", 4)).addFloat(4, 3);
        QCOMPARE(
            numbersOf(openGraph(Draft().addMessage(5, floats))->array(tensorIdAt(0))), (Numbers{1, 2, 3}));
        const auto ints = threeOf(6).addInt(5, -1).addBytes(5, "\xac\x02\x03");
        QCOMPARE(
            numbersOf(openGraph(Draft().addMessage(5, ints))->array(tensorIdAt(0))), (Numbers{-1, 300, 3}));
    }

    void givesNoValuesThatDoNotFitTheShape_data()
    {
        QTest::addColumn<std::string>("tensor");
        QTest::addColumn<QString>("reason");
        const auto row = [](const char* name, const Draft& tensor, const char* reason) {
            QTest::newRow(name) << tensor.bytes() << reason;
        };
        row("short raw", threeOf(1).addBytes(9, "12345678"), "needs 12 bytes, but it stores 8");
        row("long raw", threeOf(2).addBytes(9, "1234"), "needs 3 bytes, but it stores 4");
        row("none", threeOf(1), "stores 0");
        row("few varints", threeOf(7).addBytes(7, "\xac\x02\x03"), "fewer values");
        row("many varints", threeOf(7).addBytes(7, "1234"), "more values");
        row("a claim", threeOf(7).addInt(1, 1LL << 40).addBytes(7, "123"), "does not fit its shape");
        row("negative size", threeOf(1).addInt(1, -1), "negative");
        row("future type", threeOf(99).addBytes(9, "123"), "newer");
    }
    void givesNoValuesThatDoNotFitTheShape()
    {
        QFETCH(std::string, tensor);
        QFETCH(QString, reason);
        const auto model = openGraph(Draft().addBytes(5, tensor));
        const auto error = errorOf([&] { numbersOf(model->array(tensorIdAt(0))); });
        QVERIFY2(error.contains(reason), qPrintable(error));
    }

    void readsOnPastADamagedNode()
    {
        const auto model =
            openGraph(Draft().addBytes(1, "\x07").addMessage(5, threeOf(2).addBytes(9, "\1\2\3")));
        QCOMPARE(model->damage.at(0).type, Damage::Type::Unreadable);
        QCOMPARE(numbersOf(model->array(tensorIdAt(0))), (Numbers{1, 2, 3}));
    }

    void refusesGraphsNestedPastTheLimit()
    {
        Draft graph;
        for (int depth = 0; depth < 300; ++depth) {
            graph = Draft().addMessage(1, Draft().addMessage(5, Draft().addMessage(6, graph)));
        }
        QVERIFY(errorOf([&] { openGraph(graph); }).contains("limit"));
    }

    void takesNoOtherProtobufForAModel()
    {
        QVERIFY(!isOnnx(*memorySource(threeOf(1).addBytes(7, "123").bytes())));
        QVERIFY(!isOnnx(*memorySource(Draft().addInt(1, 8).bytes())));
    }
};

CKPTVIEW_TEST(TestOnnxReader)
#include "onnx_reader_test.moc"
