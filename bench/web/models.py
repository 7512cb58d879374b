"""The bookshop's tables, and its first stock."""

from datetime import date, timedelta
from random import Random

from sqlalchemy import Column, ForeignKey, Table
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

WORDS = (
    "amber bridge candle distant empire forest garden harbour island journey kingdom lantern"
    " meadow night orchard promise quiet river shadow tower valley winter"
)


class Base(DeclarativeBase):
    pass


book_tags = Table(
    "book_tags",
    Base.metadata,
    Column("book_id", ForeignKey("books.id"), primary_key=True),
    Column("tag_id", ForeignKey("tags.id"), primary_key=True),
)


class Author(Base):
    __tablename__ = "authors"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    books: Mapped[list["Book"]] = relationship(back_populates="author", order_by="Book.id")


class Tag(Base):
    __tablename__ = "tags"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]


class Review(Base):
    __tablename__ = "reviews"
    id: Mapped[int] = mapped_column(primary_key=True)
    book_id: Mapped[int] = mapped_column(ForeignKey("books.id"), index=True)
    stars: Mapped[int]
    text: Mapped[str]


class Book(Base):
    __tablename__ = "books"
    id: Mapped[int] = mapped_column(primary_key=True)
    author_id: Mapped[int] = mapped_column(ForeignKey("authors.id"), index=True)
    title: Mapped[str]
    blurb: Mapped[str]
    cents: Mapped[int]
    published: Mapped[date]
    author: Mapped[Author] = relationship(back_populates="books")
    tags: Mapped[list[Tag]] = relationship(secondary=book_tags, order_by=Tag.id)
    reviews: Mapped[list[Review]] = relationship(order_by=Review.id, cascade="all, delete-orphan")

    @property
    def rating(self):
        return sum(review.stars for review in self.reviews) / len(self.reviews)


def first_stock(authors=50, books=500):
    random, words = Random(1), WORDS.split()

    def phrase(length):
        return " ".join(random.choices(words, k=length))

    tags = [Tag(id=number, name=word) for number, word in enumerate(words, 1)]
    people = [Author(id=number + 1, name=phrase(2).title()) for number in range(authors)]
    return [
        Book(
            id=number + 1,
            author=people[number % authors],
            title=phrase(3).title(),
            blurb=phrase(60),
            cents=random.randrange(500, 5000),
            published=date(1990, 1, 1) + timedelta(days=random.randrange(12_000)),
            tags=random.sample(tags, 3),
            reviews=[Review(stars=random.randint(1, 5), text=phrase(20)) for _ in range(5)],
        )
        for number in range(books)
    ]
