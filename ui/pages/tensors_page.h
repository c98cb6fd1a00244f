#pragma once

#include "core/report/tensor_table.h"
#include "ui/pages/page.h"

class QComboBox;
class QLineEdit;
class QLabel;

namespace ckptview::ui {

class Chip;
class Inspector;
class TableView;

class TensorsPage final : public Page {
    Q_OBJECT

public:
    TensorsPage();

    /// Clears the filters, and shows the tensor in the tree and the inspector.
    void select(TensorId tensor);
    /// Filters the list down to these, until the user lets the others back.
    void showOnly(const QString& title, const std::vector<TensorId>& tensors);
    TensorId selectedTensor() const;

Q_SIGNALS:
    void tensorsInSight(const std::vector<ckptview::TensorId>& tensors);

private:
    void present(bool isNewSurvey) override;
    void applyFilters();
    void inspect();

    std::shared_ptr<const Outline> m_outline;
    std::shared_ptr<const std::vector<NodeId>> m_order;
    std::shared_ptr<const std::vector<bool>> m_chosen;
    std::optional<TensorTree> m_shownTree;
    TensorId m_wanted = kNoTensor;
    TensorId m_inspected = kNoTensor;
    std::size_t m_nonFiniteCount = 0;
    QLineEdit* m_filter;
    QComboBox* m_tree;
    Chip* m_only;
    Chip* m_nonFinite;
    QLabel* m_total;
    TableView* m_view;
    Inspector* m_inspector;
};

} // namespace ckptview::ui
